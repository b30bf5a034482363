"""What all Kubernetes objects share."""

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, ConfigDict, Field, PlainSerializer, PlainValidator
from pydantic.alias_generators import to_camel

from kubeplace.model.quantity import format_quantity, parse_quantity

Quantity = Annotated[int, PlainValidator(parse_quantity), PlainSerializer(format_quantity)]
"""Thousandths of the unit, for every resource: 1Ki of memory is 1,024,000."""
ResourceList = dict[str, Quantity]
Labels = dict[str, str]
Int32 = Annotated[int, Field(ge=-(2**31), lt=2**31, strict=True)]
Count = Annotated[int, Field(ge=0, lt=2**31, strict=True)]


class Model(BaseModel):
    """An immutable, hashable value. Equal parts are shared between objects, so never change a dict inside one."""

    __slots__ = ("_hash",)
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True, frozen=True, defer_build=True)

    def __eq__(self, other: object) -> bool:
        return self is other or (type(self) is type(other) and self.__dict__ == other.__dict__)

    def __hash__(self) -> int:
        try:
            value: int = object.__getattribute__(self, "_hash")
        except AttributeError:
            value = hash(tuple([frozenset(v.items()) if type(v) is dict else v for v in self.__dict__.values()]))
            object.__setattr__(self, "_hash", value)
        return value

    def replace(self, **changes: Any) -> Self:
        """A copy with other values in some fields, which are not validated. Several times faster than model_copy."""
        copy = object.__new__(type(self))
        assign = object.__setattr__
        assign(copy, "__dict__", self.__dict__ | changes)
        assign(copy, "__pydantic_fields_set__", self.__pydantic_fields_set__)
        assign(copy, "__pydantic_extra__", None)
        assign(copy, "__pydantic_private__", None)
        return copy


class OwnerReference(Model):
    api_version: str = ""
    kind: str
    name: str
    uid: str = ""
    controller: bool = False

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]


class ObjectMeta(Model):
    name: str = ""
    namespace: str = ""
    uid: str = ""
    resource_version: str = ""
    generation: int = 0
    creation_timestamp: str | None = None
    deletion_timestamp: str | None = None
    labels: Labels = Field(default_factory=dict)
    annotations: Labels = Field(default_factory=dict)
    owner_references: tuple[OwnerReference, ...] = ()


class Condition(Model):
    type: str
    status: str = ""
    reason: str = ""
    message: str = ""


class KubeObject(Model):
    namespaced: ClassVar[bool] = False

    kind: str = ""
    metadata: ObjectMeta

    @property
    def name(self) -> str:
        return self.metadata.name

    @property
    def namespace(self) -> str:
        return self.metadata.namespace

    @property
    def key(self) -> str:
        """`namespace/name`, or the bare name for kinds without a namespace."""
        metadata = self.metadata
        return f"{metadata.namespace}/{metadata.name}" if self.namespaced else metadata.name

    @property
    def owner(self) -> OwnerReference | None:
        """The controlling owner."""
        for reference in self.metadata.owner_references:
            if reference.controller:
                return reference
        return None

    @property
    def terminating(self) -> bool:
        return self.metadata.deletion_timestamp is not None
