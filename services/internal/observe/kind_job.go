package observe

import (
	"time"

	batchv1 "k8s.io/api/batch/v1"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// Jobs are sandboxes where a profile says so.
var Jobs = register(&Kind{
	Name: jobKind, Resource: "jobs", Group: batchv1.GroupName, Versions: []string{"v1"}, Type: &batchv1.Job{},
	OptIn: jobKind, Without: "a Job shows only once it has a pod, and not whether it tries again",
	ObjectKind: v1.ObjectKind_OBJECT_KIND_JOB, State: controllerState(jobKind, v1.ObjectKind_OBJECT_KIND_JOB, trimJob),
})

func trimJob(job *batchv1.Job) (*corev1.PodTemplateSpec, *v1.SandboxState) {
	parallelism := oneUnlessSet(job.Spec.Parallelism)
	controller := &v1.ControllerState{WantedPods: parallelism, Pods: job.Status.Active, Completions: oneUnlessSet(job.Spec.Completions)}
	// With no number of completions, the first pod that succeeds is the end of making pods.
	if job.Spec.Completions != nil || job.Status.Succeeded > 0 {
		controller.WantedPods = max(min(parallelism, controller.GetCompletions()-job.Status.Succeeded), 0)
	}
	if seconds := job.Spec.ActiveDeadlineSeconds; seconds != nil && job.Status.StartTime != nil && !isSuspended(job) {
		controller.ActiveDeadline = timestamp(time.Unix(job.Status.StartTime.Unix()+*seconds, 0))
	}

	state, finished := &v1.SandboxState{Controller: controller, RecreatesFailedPod: true}, false
	for _, c := range job.Status.Conditions {
		if c.Status != corev1.ConditionTrue {
			continue
		}
		state.Conditions = append(state.Conditions, trueCondition(c.Type, c.Reason, c.Message, c.LastTransitionTime))
		if c.Type == batchv1.JobFailed || c.Type == batchv1.JobFailureTarget {
			state.RecreatesFailedPod, finished = false, true
		}
		finished = finished || c.Type == batchv1.JobComplete
	}
	switch queue := job.Labels[LabelQueue]; {
	case finished:
	case isSuspended(job) && queue != "":
		controller.Queue = word(queue)
	default:
		state.Suspended = isSuspended(job) || parallelism == 0
	}
	return &job.Spec.Template, state
}

func isSuspended(job *batchv1.Job) bool { return job.Spec.Suspend != nil && *job.Spec.Suspend }
