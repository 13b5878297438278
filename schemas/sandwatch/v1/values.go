package sandwatchv1

// The ids of a sandbox's steps, in their order.
const (
	StepRequest  = "request"
	StepSchedule = "schedule"
	StepPull     = "pull"
	StepStart    = "start"
)

// The roles of pods that every platform shares. Any other is whatever its platform calls it.
const (
	// RoleWorkload runs the sandbox image.
	RoleWorkload   = "workload"
	RoleSupervisor = "supervisor"
)

// PlatformSandwatch is the platform of the sandboxes that Sandwatch itself creates.
const PlatformSandwatch = "sandwatch"

// MaxPageSize is the largest page that ListSandboxes may be asked for.
const MaxPageSize = 1000

// The timeout of a WaitSandbox that gives none, and the longest that one may give.
const (
	DefaultWaitSeconds = 30
	MaxWaitSeconds     = 600
)

// IsDeparture reports whether a fact says that an object, which lives on, has left the sandbox or changed its role or owner.
func IsDeparture(fact *Fact) bool {
	return fact.GetDeleted() && fact.GetBody() == nil && fact.GetVersion() != "" &&
		fact.GetObject().GetKind() != ObjectKind_OBJECT_KIND_REQUEST
}
