import pytest

from kubeplace.model.errors import InputError
from kubeplace.model.prices import node_prices, read_prices
from tests.support import builders as b

TYPE = "node.kubernetes.io/instance-type"


def read(content, tmp_path):
    (tmp_path / "prices.csv").write_bytes(content.encode() if isinstance(content, str) else content)
    return read_prices(tmp_path / "prices.csv")


@pytest.mark.parametrize(
    "content",
    [
        "instance_type,price\nsmall,0.364\nlarge,1.25\n",
        "small,0.364\nlarge,1.25",
        "Instance Type;Price\r\nSmall;0,364\r\nLARGE;1,250\r\n;\r\n",
        "Node types; hourly prices\nMarch, 2027\n\ntype;price\nsmall;0,364\nlarge;1,25\n",
        'type,price\nsmall,"0,364"\nlarge,"1,250"\n',
        "sep=;\ntype;price\nsmall;0.364\nlarge;1.25\n",
        "Price per hour\tvCPU\tMonthly cost\tAPI name\n$0.364\t8\t265\tsmall\n$1.25\t16\t912\tlarge\n".encode("utf-16"),
        "Typ;Preis in €\nsmall;0,364 €\nlarge;1,25 €\n".encode("cp1252"),
        "# list prices\nsmall , 0.364\nunsold,\nlarge , 1.25\nsmall,0.364\n".encode("utf-8-sig"),
    ],
)
def test_a_price_list_may_come_from_a_spreadsheet(content, tmp_path):
    assert read(content, tmp_path) == {"small": 0.364, "large": 1.25}


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("", "no prices found"),
        ("type,price\nsmall,n/a\n", "line 2: 'n/a' is not a price for small"),
        ("type,price\nsmall,-1\n", "not a price"),
        ("type,price\nsmall,nan\n", "not a price"),
        ("type,price\nsmall,0,364\n", "line 2: more cells than columns"),
        ('type,price\nsmall,"1,250"\n', "ambiguous"),
        ("type,price\nsmall,1\nSmall,2\n", "small has two prices"),
        ("type,monthly price\nsmall,265\n", "one column of hourly prices"),
        ("type,spot price,list price\nsmall,1,2\n", "one column of hourly prices"),
        ("small,8,0.364\n", "name the columns"),
    ],
)
def test_a_doubtful_price_list_is_refused(content, cause, tmp_path):
    with pytest.raises(InputError, match=cause):
        read(content, tmp_path)


def test_each_node_needs_a_type_with_a_price():
    cluster = b.cluster(b.node("a", labels={TYPE: "Standard_D8"}))
    assert node_prices(cluster, {"standard_d8": 0.4}).tolist() == [0.4]
    with pytest.raises(InputError, match="no price for instance type Standard_D8"):
        node_prices(cluster, {"other": 1})
    with pytest.raises(InputError, match="no price for node a"):
        node_prices(b.cluster(b.node("a")), {"other": 1})


def test_without_prices_nodes_are_weighed_by_size():
    assert node_prices(b.cluster(b.node("a", "2", "2Gi"), b.node("b", "6", "6Gi")), None).tolist() == [0.5, 1.5]
    plain, with_gpu = node_prices(b.cluster(b.node("a"), b.node("b", extra={"nvidia.com/gpu": 1})), None)
    assert with_gpu > plain
