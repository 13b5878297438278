package diagnose

// ReasonQueued is the provisioner's own reason, for a pod that waits behind others. Its message may quote what was said of one of those.
const ReasonQueued = "CreateQueued"

// invalidSigns show that the API server refused an object for what is in it.
var invalidSigns = NewPhrases(`Pod "NAME" is invalid`, "Pod is invalid", `"NAME" is invalid … Invalid value`, `"NAME" is invalid … Required value`,
	`"NAME" is invalid … Unsupported value`, `"NAME" is invalid … Duplicate value`, `"NAME" is invalid … Too long`,
	`"NAME" is invalid: spec.field`, "cannot be handled as a Pod", "strict decoding error", "must not be provided in pod spec",
	"Overhead doesn't match RuntimeClass's", "Overhead set without corresponding RuntimeClass", "conflict: runtimeClass.scheduling.nodeSelector")

var admissionCauses = []Cause{
	// A webhook or a policy may say anything, so it is recognised before the words of other refusals.
	{
		Code: CauseWebhookDenied, Stage: Admission,
		Meaning: Meaning{needsAction, user, "One of the cluster's admission policies refused the pod.",
			"satisfy_policy", "Change what the message names, or ask the operator for an exception."},
		signs: NewPhrases("admission webhook … denied the request", "ValidatingAdmissionPolicy … denied request",
			"MutatingAdmissionPolicy … denied request", "policy … with binding … denied request", "image policy webhook backend denied"),
		Cases: []Case{{
			Meaning{undecided, operator, "An admission webhook did not answer, and the cluster refuses pods until it does.",
				"check_webhook", "If this lasts, have the webhook's service checked."},
			NewPhrases("failed calling webhook", "failed calling admission webhook", "failed to call webhook"),
		}},
	},
	{
		Code: CauseAdmissionSlow, Stage: Admission,
		Meaning: Meaning{undecided, operator, "The cluster is slow to admit pods in this namespace, and has not answered for this one. An admission webhook is the usual reason.",
			"check_webhook", "If this lasts, have the namespace's admission webhooks checked."},
		signs: NewPhrases("API server is slow to admit pods"), reasons: []string{ReasonQueued},
	},
	{
		Code: CauseQuotaNeedsLimits, Stage: Admission,
		Meaning: Meaning{needsAction, user, "The namespace has a quota, which refuses a pod that does not say how much it needs.",
			"set_resources", "Set the requests and limits that the message lists, or have a LimitRange supply defaults."},
		signs: NewPhrases("failed quota … must specify", "quota … must make a non-zero request"),
	},
	{
		Code: CauseQuotaExceeded, Stage: Admission,
		Meaning: Meaning{undecided, user, "The namespace's quota has no room for the pod. It is waiting if the quota is only in use, and needs action if it asks for more than the whole quota.",
			"free_quota", "To start sooner, delete sandboxes that you no longer need, or have the quota raised."},
		signs: NewPhrases("exceeded quota", "insufficient quota to"), refine: weighQuota,
	},
	{
		Code: CauseLimitRange, Stage: Admission,
		Meaning: Meaning{needsAction, user, "The pod's requests or limits are outside what the namespace allows.",
			"fit_limit_range", "Keep to the bounds in the message, or have the namespace's LimitRange changed."},
		signs: NewPhrases("usage per Container is", "usage per Pod is", "usage per PersistentVolumeClaim is", "limit to request ratio per"),
	},
	{
		Code: CausePodSecurity, Stage: Admission,
		Meaning: Meaning{needsAction, operator, "The pod asks for privileges that the namespace's security policy forbids.",
			"fix_security_context", "Have the pod template's security context changed as the message says, or use a namespace that allows it."},
		signs: NewPhrases("violates PodSecurity", "pod security policy", "PodSecurityPolicy", "security context constraint", "security context constraints",
			"privileged … disallowed by", "disallowed by cluster policy", "no providers available to validate pod request"),
	},
	{
		Code: CauseRuntimeClassMissing, Stage: Admission, alsoAt: Start,
		Meaning: Meaning{needsAction, operator, "The pod names a RuntimeClass that the cluster does not have.",
			"create_runtime_class", "Have the RuntimeClass created, or use a template that does not need it."},
		signs: NewPhrases(`RuntimeClass "NAME" not found`, `runtimeclass.node.k8s.io "NAME" not found`),
	},
	{
		Code: CauseNamespaceMissing, Stage: Admission,
		Meaning: Meaning{needsAction, operator, "The pod's namespace does not exist.",
			"create_namespace", "Have the namespace created, or use another workspace."},
		signs: NewPhrases(`namespaces "NAME" not found`),
		Cases: []Case{{
			Meaning{needsAction, operator, "The pod's namespace is being deleted, and takes no new pods.",
				"create_namespace", "Use another workspace, or have the namespace created again once it is gone."},
			NewPhrases("unable to create new content in namespace … because it is being terminated"),
		}},
	},
	{
		Code: CauseServiceAccountMissing, Stage: Admission,
		Meaning: Meaning{needsAction, operator, "The pod names a service account that its namespace does not have.",
			"create_service_account", "Have the service account created, or use a template that does not need it."},
		signs: NewPhrases(`error looking up service account … serviceaccount "NAME" not found`), refine: allowForNewNamespace,
	},
	{
		Code: CausePodInvalid, Stage: Admission,
		Title: "Pod spec is invalid",
		Meaning: Meaning{needsAction, user, "The pod cannot be created, because its spec is not valid.",
			"fix_pod_spec", "Correct what the message names, in the sandbox or its template."},
		signs: invalidSigns, reasons: []string{"InvalidConfiguration"},
		Cases: []Case{{
			Meaning{needsAction, user, "The pod names a PriorityClass that the cluster does not have.",
				"fix_priority_class", "Name a PriorityClass that exists, or none, or have this one created."},
			NewPhrases("no PriorityClass with name", `priorityclasses.scheduling.k8s.io "NAME" not found`),
		}, {
			Meaning{needsAction, user, "The sandbox's Service cannot be created, because it is not valid.",
				"fix_service", "Correct what the message names. A Service takes the sandbox's name, which must then be a DNS label of at most 63 characters."},
			NewPhrases(`Service "NAME" is invalid`),
		}, {
			Meaning{needsAction, user, "One of the sandbox's volume claims cannot be created, because it is not valid.",
				"fix_volume_claim", "Correct what the message names in the volume claim's template."},
			NewPhrases(`PersistentVolumeClaim "NAME" is invalid`),
		}},
	},
	{
		Code: CauseQueued, Stage: Admission,
		Title:   "Waiting in queue {name}",
		Meaning: Meaning{waits, nobody, "The pod or the Job is in a queue, and starts once Kueue admits it.", "", ""},
	},
	{
		Code: CauseQueueRefused, Stage: Admission,
		Title: "Not admitted by queue {name}",
		Meaning: Meaning{needsAction, operator, "Kueue's queue is missing or on hold, or can never give the sandbox what it asks for.",
			"check_queue", "Use another queue, ask for less, or have the queue changed."},
	},
}
