"""A plan as one HTML file that needs nothing else."""

import base64
import hashlib
from importlib import resources

import jinja2

from kubeplace.model.cluster import Cluster
from kubeplace.model.plan import Plan
from kubeplace.model.prices import node_prices
from kubeplace.solver.cli.report import curve, summary
from kubeplace.solver.cli.report.timeline import timeline
from kubeplace.solver.cli.terminal import printable
from kubeplace.solver.options import Options
from kubeplace.solver.plans.compare import Comparison


def render_page(cluster: Cluster, plan: Plan, options: Options, comparison: Comparison | None = None) -> str:
    """The cluster must hold the nodes that the plan adds."""
    environment = jinja2.Environment(
        autoescape=True,
        undefined=jinja2.StrictUndefined,
        finalize=lambda value: printable(value) if type(value) is str else value,
        trim_blocks=True,
        lstrip_blocks=True,
    )
    environment.filters["number"] = summary.number
    environment.policies["json.dumps_kwargs"] = {"separators": (",", ":")}
    script = _template("page.js")
    prices = node_prices(cluster, options.prices).tolist() if options.prices else None
    return environment.from_string(_template("page.html")).render(
        cluster=cluster,
        plan=plan,
        comparison=comparison,
        summary=summary,
        priced=prices is not None,
        curve=curve.lay_out(plan.savings_curve) if plan.savings_curve else None,
        data=timeline(cluster, plan, prices),
        style=_template("page.css"),
        script=script,
        script_digest=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _template(name: str) -> str:
    return (resources.files(__package__) / "templates" / name).read_text(encoding="utf-8")
