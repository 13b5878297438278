package fold_test

import (
	"slices"
	"time"

	"google.golang.org/protobuf/proto"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

const (
	noAddress    = `Failed to create pod sandbox: failed to setup network for sandbox "abc": no IP addresses available in range set`
	mountTimeout = "Unable to attach or mount volumes: unmounted volumes=[cert data], unattached volumes=[]: timed out waiting for the condition"
	multiAttach  = `Multi-Attach error for volume "pvc-1" Volume is already exclusively attached to one node`
	pulled       = `Successfully pulled image "registry.test/workload:1"`
	invalidPod   = `Pod "x" is invalid: spec.containers[0].resources.requests: Invalid value: "2": must be less than or equal to cpu limit of 1`
)

func editMain(edit func(*v1.Container)) func(*v1.PodState) {
	return func(pod *v1.PodState) { edit(facttest.Named(pod, "main")) }
}

func startupProbe(tries int32) func(*v1.PodState) {
	return editMain(func(c *v1.Container) { c.StartupProbe = &v1.Probe{PeriodSeconds: 10, FailureThreshold: tries} })
}

func withHook(pod *v1.PodState)    { facttest.Named(pod, "main").PostStartHook = true }
func withSidecar(pod *v1.PodState) { facttest.Named(pod, "workspace").RestartPolicy = "Always" }
func withStorage(pod *v1.PodState) { pod.UsesStorage = true }

func placed(s *story, edits ...func(*v1.PodState)) *facttest.Pod {
	return s.Pod("workload", nil, edits...).Schedule().Waiting("bootstrap", "PodInitializing", "")
}

func initialized(s *story, edits ...func(*v1.PodState)) *facttest.Pod {
	return s.Pod("workload", nil, edits...).Initialized()
}

func crashes(pod *facttest.Pod, container string, times int) *facttest.Pod {
	for range times {
		pod.Crash(container, time.Second, 1)
	}
	return pod
}

func probeKill(s *story, pod *facttest.Pod, probe, title string) *facttest.Pod {
	s.Wait(20 * time.Second)
	return pod.Event("Unhealthy", "main", title+" probe failed: no").Event("Killing", "main", "Container main failed "+probe+" probe, will be restarted").
		Crash("main", time.Second, 137)
}

func preempt(pod *facttest.Pod) {
	pod.Condition("DisruptionTarget", "True", "PreemptionByScheduler", "default-scheduler: preempting to accommodate a higher priority pod").Delete()
}

func failedPods(s *story, count int) *facttest.Sandbox {
	sandbox := s.Sandbox(nil)
	sandbox.State.RecreatesFailedPod = true
	sandbox.Publish()
	for range count {
		pod := s.Pod("workload", sandbox.Ref, runsOnce).Initialized().Crash("main", time.Second, 1)
		pod.State.Phase = "Failed"
		pod.Publish().Delete()
		s.Wait(40 * time.Second)
	}
	return sandbox
}

func lateVolume(s *story) {
	pod := s.Pod("workload", nil, withStorage)
	at := s.Facts[0].GetObservedAt()
	s.Add(&v1.Fact{Object: pod.Ref, Body: &v1.Fact_Volumes{Volumes: &v1.Volumes{Claims: []*v1.VolumeClaim{{
		Name: "data", Phase: "Pending", StorageClass: "late", Provisioner: "csi.test/absent", Event: &v1.Event{Reason: "ExternalProvisioning", FirstAt: at, LastAt: at},
	}}}}})
}

func failingClaim(s *story, reason, message string) {
	claim(s, &v1.ClaimState{Conditions: []*v1.Condition{{Type: "Ready", Status: "False", Reason: reason, Message: message}}})
}

// In each, want is what outlook gives, and says is in the activity, the detail or a blocker.
type startStory struct {
	name       string
	tell       func(*story)
	want, says string
}

var startStories = slices.Concat(podStories, controllerStories)

var podStories = []startStory{
	{"an init container is normal within its grace", func(s *story) { bootstrapped(s).Running("workspace"); s.Wait(119 * time.Second) },
		"progressing", "running init container workspace"},
	{"and is named after it", func(s *story) { bootstrapped(s).Running("workspace"); s.Wait(2 * time.Minute) },
		"unknown workspace:init_running", "Init container workspace has been running for more than 2m"},
	{"each init container gets its own grace", func(s *story) {
		pod := placed(s).Running("bootstrap")
		s.Wait(100 * time.Second)
		pod.Exit("bootstrap", "Completed", 0).Running("workspace")
		s.Wait(100 * time.Second)
	}, "progressing", "init container workspace"},
	{"a pull gets longer", func(s *story) {
		bootstrapped(s).Event("Pulling", "workspace", `Pulling image "registry.test/workload:1"`)
		s.Wait(9 * time.Minute)
	}, "progressing", "pulling image registry.test/workload:1"},
	{"but not for ever", func(s *story) {
		bootstrapped(s).Event("Pulling", "workspace", `Pulling image "registry.test/workload:1"`)
		s.Wait(10 * time.Minute)
	}, "unknown workspace:pull_stalled", "more than 10m"},
	{"a retry that comes before the first failure's state clears nothing", func(s *story) {
		pod := bootstrapped(s).Event("Failed", "workspace", deniedFull)
		s.Wait(12 * time.Second)
		pod.Event("Pulling", "workspace", `Pulling image "registry.test/workload:1"`)
	}, "needs_action workspace:image_unauthorized", ""},
	{"a much later one does, if no state ever told of it", func(s *story) {
		pod := bootstrapped(s).Event("Failed", "workspace", deniedFull)
		s.Wait(time.Minute)
		pod.Event("Pulling", "workspace", `Pulling image "registry.test/workload:1"`)
	}, "progressing", "pulling image"},
	{"and so does a retry's success", func(s *story) {
		pod := bootstrapped(s).Event("Failed", "workspace", deniedFull)
		s.Wait(12 * time.Second)
		pod.Event("Pulling", "workspace", `Pulling image "registry.test/workload:1"`).Event("Pulled", "workspace", pulled)
	}, "progressing", "workspace"},
	{"a node that is silent about a pod", func(s *story) { placed(s); s.Wait(2 * time.Minute) }, "unknown start_stalled", "preparing the pod"},
	{"gets longer if there is a volume to attach", func(s *story) { placed(s, withStorage); s.Wait(9 * time.Minute) }, "progressing", "preparing the pod"},
	{"a hook that hangs", func(s *story) { initialized(s, withHook).Event("Pulled", "main", pulled); s.Wait(2 * time.Minute) },
		"unknown main:hook_failed", "postStart hook of container main has not ended"},
	{"a readiness gate", func(s *story) {
		pod := initialized(s, func(pod *v1.PodState) { pod.ReadinessGates = []string{"lb.test/ready"} }).Running("main")
		facttest.Named(pod.State, "main").Ready = true
		pod.Publish()
		s.Wait(2 * time.Minute)
	}, "unknown readiness_gate", "lb.test/ready"},
	{"a sidecar that runs is no init container that hangs", func(s *story) {
		pod := placed(s, withSidecar).Exit("bootstrap", "Completed", 0).Running("workspace")
		facttest.Named(pod.State, "workspace").Ready = true
		pod.Running("main").MarkReady("main")
		s.Wait(time.Hour)
	}, "READY", ""},
	{"a sidecar that exits", func(s *story) {
		crashes(placed(s, withSidecar, runsOnce).Exit("bootstrap", "Completed", 0), "workspace", 3)
	},
		"needs_action workspace:init_failed (after init_failed)", "Sidecar container workspace exited with code 1"},

	{"a failing probe shows at once, and does not block", func(s *story) {
		initialized(s).Running("main").Event("Unhealthy", "main", "Readiness probe failed: 503")
	},
		"progressing", "container main, whose readiness probe is failing"},
	{"it blocks after the grace", func(s *story) {
		initialized(s).Running("main").Event("Unhealthy", "main", "Readiness probe failed: 503")
		s.Wait(2 * time.Minute)
	}, "unknown main:probe_failing", "Readiness probe failed: 503"},
	{"a startup probe within its budget is waiting", func(s *story) {
		initialized(s, startupProbe(360)).Running("main").Event("Unhealthy", "main", "Startup probe failed: 503")
		s.Wait(59 * time.Minute)
	}, "waiting main:probe_failing", "allow it up to 1h"},
	{"a probe's kills are not the command's fault", func(s *story) {
		pod := probeKill(s, initialized(s, startupProbe(2)).Running("main"), "startup", "Startup")
		probeKill(s, probeKill(s, pod.Restart("main"), "startup", "Startup").Restart("main"), "startup", "Startup")
	}, "needs_action main:probe_failing (after probe_failing)", "killed because its startup probe kept failing"},
	{"nor when the kubelet has run out of Events", func(s *story) {
		probeKill(s, s.Pod("workload", nil).Ready(), "liveness", "Liveness").Crash("main", 21*time.Second, 137).Crash("main", 21*time.Second, 137)
	}, "needs_action main:probe_failing (after probe_failing)", "Liveness probe failed: no"},
	{"an earlier kill does not excuse a crash", func(s *story) {
		probeKill(s, s.Pod("workload", nil).Ready(), "liveness", "Liveness").Crash("main", time.Minute, 2)
	},
		"waiting main:crash_loop (after crash_loop)", "exited with code 2"},
	{"a hook's kill", func(s *story) {
		initialized(s, withHook).Running("main").Event("FailedPostStartHook", "main", "PostStartHook failed").Crash("main", time.Second, 137)
	}, "waiting main:hook_failed (after hook_failed)", "postStart hook failed"},
	{"a hook that fails because its container has exited", func(s *story) {
		initialized(s, withHook).Running("main").Event("FailedPostStartHook", "main", "PostStartHook failed").Crash("main", 0, 3)
	}, "waiting main:crash_loop (after crash_loop)", "exited with code 3"},

	{"a hook that dies with its container, however late", func(s *story) {
		initialized(s, withHook).Running("main").Crash("main", 4*time.Second, 7).Waiting("main", "PostStartHookError", "command 'wait' exited with 137: ")
	}, "waiting main:crash_loop (after crash_loop)", "exited with code 7"},
	{"a hook that fails by itself, however its container then exits", func(s *story) {
		initialized(s, withHook).Running("main").Crash("main", time.Second, 1).Waiting("main", "PostStartHookError", "command 'setup' exited with 9: ")
	}, "waiting main:hook_failed (after hook_failed)", "exited with 9"},
	{"a hook that hangs on a later run", func(s *story) {
		pod := initialized(s, withHook).Crash("main", time.Second, 1)
		s.Wait(time.Second)
		pod.Event("Pulled", "main", pulled)
		s.Wait(2 * time.Minute)
	}, "unknown main:hook_failed (after crash_loop)", "has not ended"},
	{"a container that was never created runs no hook", func(s *story) {
		initialized(s, withHook).Event("Pulled", "main", pulled).Event("Failed", "main", `Error: secret "key" not found`)
	}, "waiting main:container_config", "starting container main"},
	{"a process that a probe kills has not completed, although it exits with 0", func(s *story) {
		pod := initialized(s, runsOnce, startupProbe(2)).Running("main")
		s.Wait(20 * time.Second)
		pod.Event("Unhealthy", "main", "Startup probe failed: no").Event("Killing", "main", "Stopping container main").Crash("main", time.Second, 0)
	}, "ERROR main:probe_failing (after probe_failing)", "startup probe kept failing"},
	{"one that ends by itself has, although a probe once failed", func(s *story) {
		pod := s.Pod("workload", nil, runsOnce).Ready()
		s.Wait(20 * time.Second)
		pod.Event("Unhealthy", "main", "Liveness probe failed: no").Crash("main", time.Second, 0)
	}, "COMPLETED", ""},
	{"a run that passes the startup probe has recovered from its kills", func(s *story) {
		pod := probeKill(s, probeKill(s, initialized(s, startupProbe(2)).Running("main"), "startup", "Startup").Restart("main"), "startup", "Startup").Restart("main")
		facttest.Named(pod.State, "main").Started = true
		pod.MarkReady("main")
	}, "READY (after probe_failing)", ""},
	{"a run that outlives three killed ones has not, while its liveness probe still fails", func(s *story) {
		pod := s.Pod("workload", nil).Ready()
		for range 3 {
			probeKill(s, pod, "liveness", "Liveness").Restart("main").MarkReady("main")
		}
		s.Wait(time.Minute)
		pod.Event("Unhealthy", "main", "Liveness probe failed: no")
	}, "needs_action main:probe_failing (after probe_failing)", "keep running"},
	{"after two failures, a moment is enough", func(s *story) {
		initialized(s).Crash("main", 9*time.Second, 1).Crash("main", 9*time.Second, 1).Restart("main").MarkReady("main")
		s.Wait(5 * time.Second)
	}, "READY (after crash_loop)", ""},
	{"a new image is no failure, however often", func(s *story) {
		pod := s.Pod("workload", nil).Ready()
		s.Wait(5 * time.Second)
		pod.Event("Killing", "main", "Container main definition changed, will be restarted")
		for range 3 {
			s.Wait(5 * time.Second)
			pod.Repeat().Crash("main", 0, 0).Restart("main").MarkReady("main")
		}
	}, "READY", ""},
	{"a new image that cannot be pulled outranks the old one's crashes", func(s *story) {
		crashes(initialized(s), "main", 3).Waiting("main", "ErrImagePull", denied).Waiting("main", "CrashLoopBackOff", "back-off 10s")
	}, "needs_action main:image_unauthorized (after crash_loop)", ""},
	{"failures at the start do not count against a container that has since worked", func(s *story) {
		crashes(initialized(s), "main", 2).Restart("main").MarkReady("main").Crash("main", 52*time.Second, 1)
	}, "waiting main:crash_loop (after crash_loop)", ""},
	{"short lives do", func(s *story) {
		s.Pod("workload", nil).Ready().Crash("main", 50*time.Second, 1).Crash("main", 50*time.Second, 1).Crash("main", 50*time.Second, 1)
	}, "needs_action main:crash_loop (after crash_loop)", ""},
	{"a plain Sandbox's containers are all its user's", func(s *story) {
		crashes(s.Pod("workload", s.Sandbox(&v1.Identity{Platform: "agent-sandbox"}).Ref).Schedule(), "bootstrap", 1)
	}, "waiting bootstrap:init_failed", "\nInit container bootstrap exited"},
	{"a resumed Sandbox owes nothing to the pod before", func(s *story) {
		sandbox := s.Sandbox(nil)
		pod := crashes(s.Pod("workload", sandbox.Ref).Initialized(), "main", 3)
		sandbox.Suspend(true)
		pod.Delete()
		sandbox.Suspend(false)
	}, "progressing (after crash_loop)", "waiting for its workload pod"},
	{"a replacement that is ready must also outlive the pods that failed", func(s *story) { s.Pod("workload", failedPods(s, 3).Ref).Ready() },
		"needs_action main:crash_loop (after crash_loop)", "keep running"},
	{"pods that the node ends again and again", func(s *story) {
		sandbox := failedPods(s, 0)
		for range 3 {
			pod := s.Pod("workload", sandbox.Ref).Schedule()
			pod.State.Phase, pod.State.Reason = "Failed", "SysctlForbidden"
			pod.Publish().Delete()
			s.Wait(5 * time.Second)
		}
		s.Pod("workload", sandbox.Ref)
	}, "unknown node_rejected (after node_rejected)", "3 in a row"},
	{"a Secret that has come is not missing because the state is slow to say so", func(s *story) {
		initialized(s).Event("Failed", "main", `Error: secret "key" not found`).Waiting("main", "CreateContainerConfigError", `secret "key" not found`).Event("Pulled", "main", pulled)
		s.Wait(time.Minute)
	}, "waiting main:container_config", ""},

	{"two failures are waiting", func(s *story) {
		crashes(bootstrapped(s), "workspace", 2).Waiting("workspace", "CrashLoopBackOff", "back-off 10s")
	},
		"waiting workspace:init_failed", "Init container workspace exited with code 1"},
	{"the third needs action", func(s *story) { crashes(bootstrapped(s), "workspace", 3) }, "needs_action workspace:init_failed", "3 times in a row"},
	{"a crash loop is not ready for the moment that it runs", func(s *story) { crashes(initialized(s), "main", 3).Restart("main").MarkReady("main") },
		"needs_action main:crash_loop (after crash_loop)", ""},
	{"it is once it has outlived its last run", func(s *story) {
		crashes(initialized(s), "main", 3).Restart("main").MarkReady("main")
		s.Wait(6 * time.Second)
	}, "READY (after crash_loop)", ""},
	{"failures far apart are not in a row", func(s *story) {
		pod := s.Pod("workload", nil).Ready()
		for range 3 {
			pod.Crash("main", time.Hour, 1).Restart("main").MarkReady("main")
		}
		pod.Crash("main", time.Second, 1)
	}, "waiting main:crash_loop (after crash_loop)", "restarting container main"},
	{"a crash after ready says so", func(s *story) { s.Pod("workload", nil).Ready().Crash("main", 12*time.Second, 9) },
		"waiting main:crash_loop (after crash_loop)", "It was ready for 12s. Container main exited with code 9."},
	{"an init container that is not restarted", func(s *story) {
		pod := placed(s, runsOnce).Exit("bootstrap", "Completed", 0).Crash("workspace", time.Second, 7)
		pod.State.Phase = "Failed"
		pod.Publish()
	}, "ERROR workspace:init_failed", "code 7"},
	{"a restart rule outranks the pod's policy", func(s *story) {
		initialized(s, runsOnce, editMain(func(c *v1.Container) { c.RestartRules = []*v1.RestartRule{{Operator: "In", ExitCodes: []int32{42}}} })).Crash("main", time.Second, 42)
	}, "waiting main:crash_loop (after crash_loop)", ""},
	{"for its own exit codes only", func(s *story) {
		initialized(s, runsOnce, editMain(func(c *v1.Container) { c.RestartRules = []*v1.RestartRule{{Operator: "In", ExitCodes: []int32{42}}} })).Crash("main", time.Second, 1)
	}, "ERROR main:crash_loop", "exited with code 1"},
	{"a command that fails for good shows its output", func(s *story) { initialized(s, runsOnce).Crash("main", time.Second, 1).Output("main", "no model") },
		"ERROR main:crash_loop", "not restarted"},
	{"a failed pod that will be made again is not the end", func(s *story) { failedPods(s, 2) }, "waiting main:crash_loop (after crash_loop)", "pod to be replaced"},
	{"the third needs action, also while the fourth starts", func(s *story) { s.Pod("workload", failedPods(s, 3).Ref).Schedule() },
		"needs_action main:crash_loop (after crash_loop)", "3 times in a row"},

	{"a Secret may be about to come", func(s *story) { placed(s).Event("FailedMount", "", noMount) }, "waiting volume_mount", `Secret "cert"`},
	{"one that stays missing needs action, whatever the general timeout says", func(s *story) {
		pod := placed(s).Event("FailedMount", "", noMount)
		s.Wait(32 * time.Second)
		pod.Repeat().Event("FailedMount", "", mountTimeout)
	}, "needs_action volume_mount", noMount},
	{"one that is not reported again may have come", func(s *story) { placed(s, withStorage).Event("FailedMount", "", noMount); s.Wait(time.Minute) },
		"unknown volume_mount", noMount},
	{"a Secret for the environment gets the same grace", func(s *story) {
		initialized(s).Waiting("main", "CreateContainerConfigError", `secret "key" not found`)
	}, "waiting main:container_config", ""},
	{"and no more", func(s *story) {
		initialized(s).Waiting("main", "CreateContainerConfigError", `secret "key" not found`)
		s.Wait(time.Minute)
	}, "needs_action main:container_config", ""},
	{"the general timeout does not hide Multi-Attach", func(s *story) {
		placed(s).Event("FailedAttachVolume", "", multiAttach).Event("FailedMount", "", mountTimeout)
	},
		"waiting volume_mount", multiAttach},
	{"an attach that succeeds clears both", func(s *story) {
		placed(s).Event("FailedAttachVolume", "", multiAttach).Event("FailedMount", "", mountTimeout).
			Event("SuccessfulAttachVolume", "", `AttachVolume.Attach succeeded for volume "pvc-1" `)
	}, "progressing", ""},
	{"another volume's does not", func(s *story) {
		placed(s).Event("FailedAttachVolume", "", multiAttach).Event("SuccessfulAttachVolume", "", `AttachVolume.Attach succeeded for volume "pvc-2" `)
	}, "waiting volume_mount", multiAttach},
	{"a scheduler that waits for a volume is not dead", func(s *story) { lateVolume(s); s.Wait(time.Minute) }, "progressing volume_unbound", "csi.test/absent"},
	{"a provisioner that never answers is named", func(s *story) { lateVolume(s); s.Wait(2 * time.Minute) }, "unknown volume_unbound", "csi.test/absent"},
	{"a memory limit in millibytes", func(s *story) {
		placed(s, editMain(func(c *v1.Container) { c.MemoryLimit = "512m" })).Event("FailedMount", "", `MountVolume.SetUp failed for volume "token" : write /x: no space left on device`)
	}, "needs_action main:container_config", "512Mi"},
	{"no free address is waiting", func(s *story) { placed(s).Event("FailedCreatePodSandBox", "", noAddress); s.Wait(10 * time.Minute) }, "waiting network_setup", ""},
	{"but not for 22 hours", func(s *story) {
		pod := placed(s)
		s.Wait(22 * time.Hour)
		pod.Event("FailedCreatePodSandBox", "", noAddress)
	}, "unknown network_setup", "far longer than is usual"},
	{"an image volume is the platform's image", func(s *story) {
		initialized(s, func(pod *v1.PodState) { pod.VolumeImages = []string{"registry.test/tools:1"} }).Waiting("main", "ErrImagePull", "registry.test/tools:1: not found")
	}, "needs_action image_not_found", "not your image"},

	{"a Warning that nobody knows is shown", func(s *story) { bootstrapped(s).Running("workspace").Event("Gremlins", "", "in the rack") }, "unknown unknown", "in the rack"},
	{"until the pod gets further", func(s *story) {
		pod := placed(s).Event("Gremlins", "", "in the rack")
		s.Wait(time.Second)
		pod.Running("bootstrap")
	}, "progressing", ""},
	{"beside a known wait it is only a note", func(s *story) {
		placed(s).Event("FailedCreatePodSandBox", "", noAddress).Event("Gremlins", "", "in the rack")
	},
		"waiting network_setup unknown", "in the rack"},
	{"a pull secret that is missing does not block a pull", func(s *story) {
		placed(s).Event("FailedToRetrieveImagePullSecret", "", "Unable to retrieve some image pull secrets (key); attempting to pull the image may not succeed.")
	}, "progressing pull_secret_missing", "(key)"},
	{"a pull that fails for the pod as a whole has only its Event", func(s *story) {
		placed(s).Event("Failed", "", `Failed to pull image "registry.test/tools:1": not found`)
	}, "unknown image_not_found", "tools"},
	{"a device that cannot be prepared", func(s *story) {
		placed(s).Event("FailedPrepareDynamicResources", "", "DRA driver gpu.test is not registered")
	},
		"unknown device_setup", "gpu.test"},

	{"an invalid pod is refused at once", func(s *story) { s.Sandbox(nil).NotReady("InvalidConfiguration", invalidPod) }, "needs_action pod_invalid", invalidPod},
	{"so is a claim", func(s *story) { failingClaim(s, "EnvVarsInjectionRejected", "not allowed") }, "needs_action pod_invalid", "not allowed"},
	{"a reason that nobody knows is shown at once", func(s *story) { failingClaim(s, "Gremlins", "in the rack") }, "unknown unknown", "in the rack"},
	{"a ready pod is no ready Sandbox while its Service is not valid", func(s *story) {
		s.Pod("workload", s.Sandbox(nil).NotReady("InvalidConfiguration", `Service "a.b" is invalid: metadata.name: Invalid value: "a.b"`).Ref).Ready()
	}, "needs_action pod_invalid", "Service"},

	{"a preempted pod is replaced", func(s *story) { preempt(s.Pod("workload", s.Sandbox(nil).Ref).Ready()) },
		"waiting preempted (after preempted)", "higher priority"},
	{"or it is not", func(s *story) { preempt(s.Pod("workload", s.Sandbox(nil).Ref).Ready()); s.Wait(time.Minute) },
		"unknown preempted (after preempted)", "No pod has replaced it"},
	{"the interruption stays when it recovers", func(s *story) {
		sandbox := s.Sandbox(nil)
		preempt(s.Pod("workload", sandbox.Ref).Ready())
		s.Pod("workload", sandbox.Ref).Ready()
	}, "READY (after preempted)", ""},
	{"a node that stops reporting outranks the pod's last state", func(s *story) {
		s.Pod("workload", nil).Ready().NodeReady("Unknown", "Kubelet stopped posting node status.")
	},
		"unknown node_lost (after node_lost)", "Kubelet stopped posting"},
	{"and comes back", func(s *story) { s.Pod("workload", nil).Ready().NodeReady("Unknown", "").NodeReady("True", "") }, "READY (after node_lost)", ""},
	{"where nodes cannot be read, the node controller's Event tells", func(s *story) {
		s.Pod("workload", nil).Ready().Condition("ContainersReady", "True", "", "").Condition("Ready", "False", "", "").Event("NodeNotReady", "", "Node is not ready")
	}, "unknown node_lost (after node_lost)", "Node is not ready"},
	{"a pod that reaches its deadline has not failed", func(s *story) {
		pod := s.Pod("workload", nil, runsOnce).Ready().Crash("main", time.Hour, 137)
		pod.State.Phase, pod.State.Reason, pod.State.Message = "Failed", "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"
		pod.Publish()
	}, "STOPPED (after deadline_exceeded)", "time limit"},

	{"a pod that leaves is gone", func(s *story) { s.Pod("workload", nil).Ready().Leave() }, "DELETED", ""},
	{"until it comes back", func(s *story) { s.Pod("workload", nil).Ready().Leave().Publish() }, "READY", ""},
	{"also from another role", func(s *story) {
		pod := s.Pod("workload", nil).Ready().Leave()
		workload := pod.Ref
		pod.Ref = proto.CloneOf(workload)
		pod.Ref.Role = "helper"
		pod.Publish().Leave()
		pod.Ref = workload
		pod.Publish()
	}, "READY", ""},
	{"a real deletion is final", func(s *story) { pod := s.Pod("workload", nil).Ready(); pod.Delete(); pod.Publish() }, "DELETED", ""},
	{"a new claim owes nothing to the Sandbox that had its name", func(s *story) {
		s.Sandbox(nil).Delete()
		s.Wait(time.Second)
		claim(s, &v1.ClaimState{Sandbox: s.Key.GetId()})
	}, "progressing", "waiting for its workload pod"},
}
