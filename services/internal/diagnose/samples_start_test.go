package diagnose

import "slices"

const (
	noMount = `MountVolume.SetUp failed for volume "work" : `
	noShim  = "failed to create containerd task: failed to create shim task: "
)

var allSamples = slices.Concat(samples, startSamples)

// startSamples are refusals by validation, and what is said once a pod has a node.
var startSamples = []sample{
	{"pod_invalid", needsAction, "ReconcilerError", `Error seen: Pod "box" is invalid: spec.containers[0].resources.requests: Invalid value: "2": must be less than or equal to cpu limit of 1`},
	{"pod_invalid", needsAction, "ReconcilerError", "Error seen: " + refusedPod + "no PriorityClass with name urgent was found"},
	{"pod_invalid", needsAction, "ReconcilerError", `Service "1box" is invalid: metadata.name: Invalid value: "1box": a DNS-1035 label must start with an alphabetic character`},
	{"pod_invalid", needsAction, "ReconcilerError", `PersistentVolumeClaim "work-box" is invalid: spec.accessModes: Required value: at least 1 access mode is required`},
	{"pod_invalid", needsAction, "InvalidConfiguration", ""},
	{"pull_secret_missing", undecided, "FailedToRetrieveImagePullSecret", "Unable to retrieve some image pull secrets (team, other); attempting to pull the image may not succeed."},
	{"node_unschedulable=3 untolerated_taint=6", undecided, "Unschedulable", unfit("1 node(s) had taint {node.kubernetes.io/unschedulable: }, that the pod didn't tolerate, 2 node(s) had untolerated taint {node.kubernetes.io/unschedulable: }, 6 node(s) had untolerated taint {example.com/unschedulable: }")},

	{"volume_mount", needsAction, "FailedMount", noMount + "configmap references non-existent config key: app.yaml"},
	{"volume_mount", needsAction, "FailedMount", noMount + "references non-existent secret key: token"},
	{"volume_mount", needsAction, "FailedMount", noMount + `[failed to sync configmap cache: timed out waiting for the condition, secret "token" not found]`},
	{"volume_mount", waits, "FailedMount", noMount + `configmap "kube-root-ca.crt" not found`},
	{"volume_mount", waits, "FailedMount", noMount + "failed to sync secret cache: timed out waiting for the condition"},
	{"volume_mount", waits, "FailedMount", noMount + `object "team"/"kube-root-ca.crt" not registered`},
	{"volume_mount", waits, "FailedAttachVolume", `AttachVolume.Attach failed for volume "pvc-1" : rpc error: code = Aborted desc = volume pvc-1 is attaching`},

	{"runtime_timeout", undecided, "Failed", "Error: context deadline exceeded"},
	{"runtime_timeout", undecided, "FailedCreatePodSandBox", noSandbox + `failed to reserve sandbox name "box_team_1_0": name "box_team_1_0" is reserved for "0123"`},
	{"device_setup", undecided, "Failed", noProcess + "error during container init: error running prestart hook #0: exit status 1, stdout: , stderr: nvidia-container-cli: initialization error: nvml error: driver not loaded"},

	{"probe_failing", undecided, "Unhealthy", "Startup probe failed: dial tcp 192.0.2.1:80: connect: connection refused"},
	{"probe_failing", undecided, "Killing", "Container agent failed liveness probe, will be restarted"},
	{"hook_failed", undecided, "FailedPostStartHook", "PostStartHook failed"},
	{"hook_failed", undecided, "FailedPreStopHook", "PreStopHook failed"},
	{"readiness_gate", undecided, "ReadinessGatesNotReady", `corresponding condition of pod readiness gate "example.com/lb" does not exist.`},

	{"node_lost", undecided, "NodeLost", "Node a which was running pod box is unresponsive"},
	{"node_lost", undecided, "NodeShutdown", "Pod was rejected as the node is shutting down."},
	{"node_lost", undecided, "DeletionByTaintManager", "Taint manager: deleting due to NoExecute taint"},
	{"node_lost", undecided, "DeletionByPodGC", "PodGC: node no longer exists"},
	{"node_lost", waits, "TaintManagerEviction", "Cancelling deletion of Pod team/box"},
	{"preempted", undecided, "Preempted", "Preempted by pod 0123 on node a"},
	{"preempted", undecided, "TerminationByKubelet", "Preempted in order to admit critical pod"},
	{"preempted", undecided, "Stopped", "Preempted to accommodate a workload (UID: 1, JobUID: 2) due to prioritization in the ClusterQueue"},
	{"deadline_exceeded", needsAction, "DeadlineExceeded", "Pod was active on the node longer than the specified deadline"},
	{"deadline_exceeded", needsAction, "DeadlineExceeded", ""},
	{"runtime_timeout", undecided, "DeadlineExceeded", "Error: rpc error: code = DeadlineExceeded desc = context deadline exceeded"},

	// The runtimes. None of these is the user's to fix.
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + "OCI runtime create failed: creating container: cannot create sandbox: cannot read client sync file: waiting for sandbox to start: EOF: unknown"},
	{"runtime_failed", undecided, "Failed", `Error: failed to start containerd task "0123": OCI runtime start failed: starting container: urpc method "containerManager.StartRoot" failed: EOF`},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + `failed to launch qemu: exec: "qemu-system-x86_64": executable file not found in $PATH`},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + `failed to launch cloud-hypervisor: Get "http://localhost/api/v1/vmm.ping": dial unix /run/vm/api.sock: connect: no such file or directory`},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + "[PUT /drives/{id}][400] putGuestDriveByIdBadRequest: not found"},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + "Could not access KVM kernel module: Permission denied"},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", noSandbox + noShim + "virtio device probe failed"},
	{"runtime_failed", undecided, "FailedCreatePodSandBox", "Failed create pod sandbox."},
	{"runtime_failed", undecided, "Failed", "Error: " + noShim + "failed to load cgroup: open /sys/fs/cgroup/x: no such file or directory"},
	{"runtime_failed", undecided, "Failed", "Error: " + noShim + "failed to start shim: fork/exec /usr/bin/containerd-shim-runc-v2: exec format error"},
	{"runtime_failed", undecided, "Failed", noProcess + "process_linux.go:301: running exec setns process for init caused: exit status 40"},
	{"runtime_failed", undecided, "Failed", noProcess + `error during container init: error running createRuntime hook #0: exec: "audit": executable file not found in $PATH`},
	{"runtime_failed", undecided, "Failed", noProcess + "error running poststart hook #0: exit status 1"},
	{"runtime_failed", undecided, "Failed", noProcess + `error during container init: exec: "/agent": resource temporarily unavailable`},
	{"runtime_failed", undecided, "Failed", noProcess + "error during container init: error setting cgroup config for procHooks process: unable to freeze"},
	{"runtime_failed", undecided, "Failed", noProcess + "unable to apply cgroup configuration: mkdir /sys/fs/cgroup/memory/x: no space left on device"},
	{"runtime_failed", undecided, "Failed", `Error: failed to create containerd container: exec: "mkfs.ext4": executable file not found in $PATH`},
	{"runtime_failed", undecided, "Failed", "Error: failed to create containerd container: error unpacking image: failed to extract layer sha256:0123: content digest sha256:0123: not found"},
	{"runtime_failed", undecided, "Failed", `Error: failed to generate container "0123" spec: failed to generate spec: path "/" is mounted on "/" but it is not a shared mount`},
	{"runtime_failed", undecided, "Failed", `Error: failed to get sandbox container task: no running task found: task 0123 not found`},
	{"runtime_failed", undecided, "Failed", "Error: rpc error: code = Unavailable desc = error reading from server: EOF"},
	{"runtime_failed", undecided, "Failed", "error making pod data directories: mkdir /var/lib/kubelet/pods/1: read-only file system"},
	{"runtime_failed", undecided, "CreateContainerError", "container create failed: error loading seccomp filter into kernel: errno 524"},
	{"runtime_failed", undecided, "FailedPodSandBoxStatus", `Unable to get pod sandbox status: rpc error: code = NotFound desc = an error occurred when try to find sandbox: not found`},
	{"runtime_failed", undecided, "FailedSync", "error determining status: rpc error: code = Unavailable desc = connection refused"},
	{"runtime_timeout", undecided, "FailedSync", "error determining status: rpc error: code = DeadlineExceeded desc = context deadline exceeded"},
	{"runtime_timeout", undecided, "FailedKillPod", `error killing pod: failed to "KillContainer" for "agent" with KillContainerError: "rpc error: code = DeadlineExceeded desc = context deadline exceeded"`},
	{"runtime_timeout", undecided, "FailedCreatePodContainer", "unable to ensure pod container exists: failed to create container for [kubepods pod1] : Timeout waiting for systemd to create kubepods-pod1.slice"},
	{"runtime_timeout", undecided, "FailedCreatePodSandBox", noSandbox + "CreateContainer failed: timed out connecting to vsock 3:1024: unknown"},
	{"runtime_timeout", undecided, "Failed", "Error: Kubelet may be retrying requests that are timing out in CRI-O due to system load. Currently at stage container volume configuration: error reserving ctr name k8s_agent_box_0 for id 0123: name is reserved"},
	{"runtime_timeout", undecided, "Failed", `Error: failed to reserve container name "agent_box_0": name "agent_box_0" is reserved for "0123"`},
	{"runtime_timeout", undecided, "Failed", "Error: stream terminated by RST_STREAM with error code: CANCEL"},
	{"network_setup", undecided, "FailedCreatePodSandBox", noSandbox + `failed to setup network for sandbox "0123": plugin type="calico" failed (add): context deadline exceeded`},
	{"network_setup", undecided, "FailedKillPod", `error killing pod: failed to "KillPodSandbox" for "1" with KillPodSandboxError: "rpc error: code = Unknown desc = failed to destroy network for sandbox \"0123\": i/o timeout"`},

	// The command, in each runtime's words.
	{"exec_failed", needsAction, "StartError", noProcess + `exec: "/agent": is a directory: unknown`},
	{"exec_failed", needsAction, "StartError", noProcess + `exec: "run ./agent": stat run ./agent: no such file or directory: unknown`},
	{"exec_failed", needsAction, "StartError", `OCI runtime create failed: container_linux.go:349: starting container process caused "exec: \"/agent\": permission denied": unknown`},
	{"exec_failed", needsAction, "StartError", `OCI runtime start failed: starting container: creating process: failed to load /agent: no such file or directory`},
	{"exec_failed", needsAction, "StartError", noShim + "the file agent was not found: unknown"},

	{"device_setup", undecided, "Failed", noProcess + "error running hook #0: fork/exec /usr/bin/nvidia-container-runtime-hook: no such file or directory"},
	{"device_setup", undecided, "Failed", noProcess + `running prestart hook 0 caused \"stderr: mode 'legacy'\\nnvidia-container-cli: device error: unknown device id: 7\\n\"`},
	{"device_setup", undecided, "Failed", "Error: " + noShim + "OCI runtime create failed: could not apply required modification to OCI specification: failed to inject CDI devices: unresolvable CDI devices example.com/gpu=all"},
	{"device_setup", undecided, "Failed", "Error: device plugin PreStartContainer rpc failed with err: rpc error: code = DeadlineExceeded desc = context deadline exceeded"},
	{"device_setup", undecided, "FailedPrepareDynamicResources", `Failed to prepare dynamic resources: NodePrepareResources failed: configmap "gpus" not found`},

	{"volume_mount", undecided, "FailedMount", noMount + "write /var/lib/kubelet/pods/1/volumes/token: no space left on device"},
	{"volume_mount", undecided, "FailedMount", noMount + "rpc error: code = DeadlineExceeded desc = context deadline exceeded"},
	{"volume_mount", undecided, "FailedMount", noMount + `mount pod failed to pull image "registry.test/fuse:1": not found`},
	{"volume_mount", undecided, "FailedMount", noMount + "driver name csi.example not found in the list of registered CSI drivers"},
	{"volume_mount", undecided, "FailedAttachVolume", `AttachVolume.Attach failed for volume "pvc-1" : rpc error: code = Internal desc = node is not ready`},
	{"volume_mount", waits, "FailedMount", noMount + "rpc error: code = Aborted desc = an operation with the given Volume ID 0001-a already exists"},
	{"volume_unbound", undecided, "ProvisioningFailed", `failed to provision volume with StorageClass "fast": Post "https://storage.test/v2/volumes": insufficient capacity, insufficient storage`},

	{"pod_invalid", needsAction, "FailedCreate", `Error creating: Pod "box" is invalid: [spec.containers[0].image: Required value, spec.containers[0].imagePullPolicy: Unsupported value: "pull policy"]`},
	{"pod_invalid", needsAction, "ReconcilerError", "Error seen: " + refusedPod + "conflict: runtimeClass.scheduling.nodeSelector[disk] = ssd; pod.spec.nodeSelector[disk] = hdd"},
	{"pod_invalid", needsAction, "FailedCreate", refusedPod + "the integer value of priority (5) must not be provided in pod spec; priority admission controller computed 0 from the given PriorityClass name"},
	{"webhook_denied", needsAction, "FailedCreate", `pods "box" is invalid: : ValidatingAdmissionPolicy 'probes' with binding 'probes' denied request: readiness probe failed validation`},
	{"probe_failing", undecided, "Killing", `Killing container with docker id 0123: pod "box" container "agent" is unhealthy, it will be killed and re-created.`},
	{"probe_failing", undecided, "Killing", "Init container proxy failed startup probe"},
	{"probe_failing", undecided, "Unhealthy", "Liveness probe errored and resulted in unknown state: rpc error: code = DeadlineExceeded desc = timeout 1s exceeded"},
	{"node_lost", undecided, "Shutdown", "Node is shutting, evicting pods"},
	{"node_lost", undecided, "TerminationByKubelet", "Pod was terminated in response to imminent node shutdown."},
	{"preempted", undecided, "Evict", "Pod is evicted, because of preempt"},
	{"evicted", needsAction, "TerminationByKubelet", "The node was low on resource: memory."},
	{"evicted", needsAction, "Evicted", "The node had condition: [DiskPressure]."},
	{"gang", undecided, "Suspended", "Not admitted by cluster queue"},
	{"unknown", undecided, "", "context deadline exceeded"},
	{"unknown", undecided, "", "the token is invalid"},
}
