"""The valid fields that the models leave out, which the spelling check must not take for mistakes."""

from kubeplace.model import objects as k8s

COMPLETE: frozenset[type[k8s.Model]] = frozenset(
    {
        k8s.Affinity,
        k8s.BudgetSpec,
        k8s.ClaimSource,
        k8s.LabelSelector,
        k8s.NodeAffinity,
        k8s.NodeSelector,
        k8s.NodeSelectorTerm,
        k8s.PodAffinity,
        k8s.PodAffinityTerm,
        k8s.PodTemplate,
        k8s.PreferredSchedulingTerm,
        k8s.Requirement,
        k8s.ResourceRequirements,
        k8s.Taint,
        k8s.Toleration,
        k8s.TopologyRequirement,
        k8s.TopologySelectorTerm,
        k8s.TopologySpreadConstraint,
        k8s.VolumeNodeAffinity,
        k8s.WeightedPodAffinityTerm,
    }
)
"""Parts that exist to decide placement, so that any unknown field in them is an error."""

_SOURCES = (
    "azureFile cephfs fc flexVolume flocker glusterfs nfs photonPersistentDisk quobyte scaleIO storageos vsphereVolume"
)
_OBJECT = "apiVersion status"
_UNREAD: dict[type[k8s.Model], str] = {
    **dict.fromkeys(COMPLETE, ""),
    **{kind.model: _OBJECT for kind in k8s.KINDS.values()},
    k8s.Namespace: f"{_OBJECT} spec",
    k8s.ResourceClaim: f"{_OBJECT} spec",
    k8s.PriorityClass: f"{_OBJECT} description",
    k8s.RuntimeClass: f"{_OBJECT} handler",
    k8s.StorageClass: f"{_OBJECT} allowVolumeExpansion mountOptions parameters reclaimPolicy",
    k8s.ObjectMeta: "clusterName deletionGracePeriodSeconds finalizers generateName managedFields selfLink",
    k8s.OwnerReference: "blockOwnerDeletion",
    k8s.ResourceRequirements: "claims",
    k8s.Taint: "timeAdded",
    k8s.ContainerPort: "name",
    k8s.Container: """args command env envFrom imagePullPolicy lifecycle livenessProbe readinessProbe resizePolicy
        restartPolicyRules securityContext startupProbe stdin stdinOnce terminationMessagePath terminationMessagePolicy
        tty volumeDevices volumeMounts workingDir""",
    k8s.PodSpec: """activeDeadlineSeconds automountServiceAccountToken dnsConfig dnsPolicy enableServiceLinks
        ephemeralContainers hostAliases hostIPC hostPID hostUsers hostname hostnameOverride imagePullSecrets os
        readinessGates restartPolicy securityContext serviceAccount serviceAccountName setHostnameAsFQDN
        shareProcessNamespace subdomain terminationGracePeriodSeconds evictionResponders schedulingGroup workloadRef""",
    k8s.PodStatus: """allocatedResources ephemeralContainerStatuses extendedResourceClaimStatus hostIP hostIPs message
        observedGeneration podIP podIPs qosClass reason resize resources""",
    k8s.Volume: f"{_SOURCES} configMap downwardAPI gitRepo projected secret",
    k8s.ControllerSpec: """activeDeadlineSeconds backoffLimit backoffLimitPerIndex completionMode managedBy
        manualSelector maxFailedIndexes minReadySeconds paused persistentVolumeClaimRetentionPolicy podFailurePolicy
        podReplacementPolicy progressDeadlineSeconds revisionHistoryLimit rollbackTo serviceName strategy successPolicy
        scheduling templateGeneration ttlSecondsAfterFinished updateStrategy""",
    k8s.NodeSpec: "configSource externalID podCIDR podCIDRs podPreemptionPolicy providerID",
    k8s.NodeStatus: """addresses config daemonEndpoints declaredFeatures features phase runtimeHandlers
        volumesAttached volumesInUse""",
    k8s.ClaimSpec: "dataSource dataSourceRef",
    k8s.ClaimTemplate: f"{_OBJECT} kind",
    k8s.EmptyDir: "sizeLimit",
    k8s.PersistentVolumeSpec: f"{_SOURCES} local mountOptions persistentVolumeReclaimPolicy",
    k8s.CSINodeDriver: "nodeID topologyKeys",
    k8s.CSINodeSpec: "",
    k8s.Overhead: "",
    k8s.Scheduling: "",
    k8s.LimitRangeItem: "maxLimitRequestRatio",
}
UNREAD_FIELDS = {model: frozenset(names.split()) for model, names in _UNREAD.items()}
"""Models that are not listed here are not checked."""
