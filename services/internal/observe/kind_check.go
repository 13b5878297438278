package observe

import (
	corev1 "k8s.io/api/core/v1"
	nodev1 "k8s.io/api/node/v1"
	schedulingv1 "k8s.io/api/scheduling/v1"
	storagev1 "k8s.io/api/storage/v1"
)

// These kinds serve only `sandbox check`. They give no facts, so they are not among Kinds, and `explain` ignores them.
// Their Without says what a check then leaves out.
var (
	LimitRanges = &Kind{
		Name: "LimitRange", Resource: "limitranges", Versions: []string{"v1"}, Type: &corev1.LimitRange{},
		Without: "The namespace's default and largest sizes",
	}
	Namespaces = &Kind{
		Name: "Namespace", Resource: "namespaces", Versions: []string{"v1"}, Type: &corev1.Namespace{}, ClusterScoped: true,
		Without: "Whether the namespace exists",
	}
	PersistentVolumes = &Kind{
		Name: "PersistentVolume", Resource: "persistentvolumes", Versions: []string{"v1"}, Type: &corev1.PersistentVolume{}, ClusterScoped: true,
		Without: "Volumes that were made by hand",
	}
	ResourceQuotas = &Kind{
		Name: "ResourceQuota", Resource: "resourcequotas", Versions: []string{"v1"}, Type: &corev1.ResourceQuota{},
		Without: "The namespace's quota",
	}
	SandboxTemplates = &Kind{
		Name: "SandboxTemplate", Resource: "sandboxtemplates", Group: ClaimGroup, Versions: []string{"v1beta1", "v1alpha1"},
		Without: "The claim's template",
	}
	// WarmPoolsForCheck is SandboxWarmPools, whether or not a profile asks for their facts.
	WarmPoolsForCheck = &Kind{
		Name: warmPoolKind, Resource: "sandboxwarmpools", Group: ClaimGroup, Versions: []string{"v1beta1", "v1alpha1"},
		Without: "The claim's warm pool",
	}
	RuntimeClasses = &Kind{
		Name: "RuntimeClass", Resource: "runtimeclasses", Group: nodev1.GroupName, Versions: []string{"v1"}, Type: &nodev1.RuntimeClass{}, ClusterScoped: true,
		Without: "Its RuntimeClass, and the nodes' taints",
	}
	PriorityClasses = &Kind{
		Name: "PriorityClass", Resource: "priorityclasses", Group: schedulingv1.GroupName, Versions: []string{"v1"}, Type: &schedulingv1.PriorityClass{}, ClusterScoped: true,
		Without: "Its PriorityClass",
	}
	StorageClasses = &Kind{
		Name: "StorageClass", Resource: "storageclasses", Group: storagev1.GroupName, Versions: []string{"v1"}, Type: &storagev1.StorageClass{}, ClusterScoped: true,
		Without: "Its volumes' StorageClasses",
	}

	CheckKinds = []*Kind{
		LimitRanges, Namespaces, PersistentVolumes, ResourceQuotas, SandboxTemplates, WarmPoolsForCheck, RuntimeClasses, PriorityClasses, StorageClasses,
	}
)
