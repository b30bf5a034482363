"""The built-in filter and score plugins by name, in the order of the default profile."""

from kubeplace.solver.greedy.framework import Plugin
from kubeplace.solver.greedy.plugins.dynamic_resources import DynamicResources
from kubeplace.solver.greedy.plugins.image_locality import ImageLocality
from kubeplace.solver.greedy.plugins.inter_pod_affinity import InterPodAffinity
from kubeplace.solver.greedy.plugins.node_affinity import NodeAffinity
from kubeplace.solver.greedy.plugins.node_name import NodeName
from kubeplace.solver.greedy.plugins.node_ports import NodePorts
from kubeplace.solver.greedy.plugins.node_resources_balanced_allocation import NodeResourcesBalancedAllocation
from kubeplace.solver.greedy.plugins.node_resources_fit import NodeResourcesFit
from kubeplace.solver.greedy.plugins.node_unschedulable import NodeUnschedulable
from kubeplace.solver.greedy.plugins.node_volume_limits import NodeVolumeLimits
from kubeplace.solver.greedy.plugins.pod_topology_spread import PodTopologySpread
from kubeplace.solver.greedy.plugins.taint_toleration import TaintToleration
from kubeplace.solver.greedy.plugins.volume_binding import VolumeBinding
from kubeplace.solver.greedy.plugins.volume_restrictions import VolumeRestrictions
from kubeplace.solver.greedy.plugins.volume_zone import VolumeZone

PLUGINS: dict[str, type[Plugin]] = {
    plugin.name: plugin
    for plugin in (
        NodeUnschedulable,
        NodeName,
        TaintToleration,
        NodeAffinity,
        NodePorts,
        NodeResourcesFit,
        VolumeRestrictions,
        NodeVolumeLimits,
        VolumeBinding,
        VolumeZone,
        PodTopologySpread,
        InterPodAffinity,
        DynamicResources,
        NodeResourcesBalancedAllocation,
        ImageLocality,
    )
}
