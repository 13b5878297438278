package queue

import (
	"cmp"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/api/meta"
	"k8s.io/apimachinery/pkg/api/resource"
	metav1 "k8s.io/apimachinery/pkg/apis/meta/v1"
	"k8s.io/apimachinery/pkg/labels"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// queueObject is a LocalQueue, a ClusterQueue or a Cohort, whose fields overlap.
type queueObject struct {
	Spec struct {
		ClusterQueue     string `json:"clusterQueue"`
		StopPolicy       string `json:"stopPolicy"`
		QueueingStrategy string `json:"queueingStrategy"`
		AdmissionScope   struct {
			AdmissionMode string `json:"admissionMode"`
		} `json:"admissionScope"`
		// Cohort is v1beta1's name for CohortName.
		Cohort         string          `json:"cohort"`
		CohortName     string          `json:"cohortName"`
		ParentName     string          `json:"parentName"`
		ResourceGroups []resourceGroup `json:"resourceGroups"`

		NamespaceSelector *metav1.LabelSelector `json:"namespaceSelector"`
	} `json:"spec"`
	Status struct {
		Conditions         []metav1.Condition `json:"conditions"`
		FlavorsReservation []struct {
			Name      string `json:"name"`
			Resources []struct {
				Name  corev1.ResourceName `json:"name"`
				Total resource.Quantity   `json:"total"`
			} `json:"resources"`
		} `json:"flavorsReservation"`
	} `json:"status"`
}

// resourceGroup has resources that must all come from one of its flavors.
type resourceGroup struct {
	CoveredResources []corev1.ResourceName `json:"coveredResources"`
	Flavors          []flavorQuotas        `json:"flavors"`
}

type flavorQuotas struct {
	Name      string  `json:"name"`
	Resources []quota `json:"resources"`
}

type quota struct {
	Name           corev1.ResourceName `json:"name"`
	NominalQuota   resource.Quantity   `json:"nominalQuota"`
	BorrowingLimit *resource.Quantity  `json:"borrowingLimit"`
	LendingLimit   *resource.Quantity  `json:"lendingLimit"`
}

// state is what a queue says of itself.
type state struct {
	state   v1.QueueState
	message string
}

func stateOf(object *queueObject) state {
	switch active := meta.FindStatusCondition(object.Status.Conditions, "Active"); {
	case cmp.Or(object.Spec.StopPolicy, "None") != "None":
		return state{state: v1.QueueState_QUEUE_STATE_HELD}
	case active == nil, active.Status != metav1.ConditionFalse, active.Reason == "Stopped":
		return state{state: v1.QueueState_QUEUE_STATE_ACTIVE}
	case active.Reason == "ClusterQueueDoesNotExist":
		return state{state: v1.QueueState_QUEUE_STATE_CLUSTER_QUEUE_MISSING}
	default:
		return state{v1.QueueState_QUEUE_STATE_CLUSTER_QUEUE_INACTIVE, trimMessage(active.Message)}
	}
}

type localQueue struct {
	state
	clusterQueue string
}

func trimLocalQueue(object *queueObject) *localQueue {
	return &localQueue{stateOf(object), object.Spec.ClusterQueue}
}

// cohort is a member of a tree of quotas. A ClusterQueue is a leaf of one.
type cohort struct {
	parent string
	groups []resourceGroup
	// reserved is what a ClusterQueue has given out.
	reserved map[flavorResource]int64
}

func trimCohort(object *queueObject) *cohort {
	return &cohort{cmp.Or(object.Spec.CohortName, object.Spec.Cohort, object.Spec.ParentName), object.Spec.ResourceGroups, reservedIn(object)}
}

type clusterQueue struct {
	cohort
	state
	strict, fairShared bool
	namespaces         labels.Selector
}

func trimClusterQueue(object *queueObject) *clusterQueue {
	return &clusterQueue{
		cohort: *trimCohort(object), state: stateOf(object), strict: object.Spec.QueueingStrategy == "StrictFIFO",
		fairShared: object.Spec.AdmissionScope.AdmissionMode == "UsageBasedAdmissionFairSharing", namespaces: namespacesOf(object),
	}
}

type flavorObject struct {
	Spec flavor `json:"spec"`
}

type flavor struct {
	NodeLabels   map[string]string   `json:"nodeLabels"`
	NodeTaints   []corev1.Taint      `json:"nodeTaints"`
	Tolerations  []corev1.Toleration `json:"tolerations"`
	TopologyName string              `json:"topologyName"`
}

func trimFlavor(object *flavorObject) *flavor { return &object.Spec }
