package predict

import (
	"cmp"
	"fmt"
	"slices"
	"strings"
	"time"

	"github.com/distribution/reference"
	corev1 "k8s.io/api/core/v1"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/text/duration"
)

// ImageWindow is how long after a sandbox has ended its pull still says something of the image.
const ImageWindow = time.Hour

// ImageCauses are the failures that come from an image or its registry, and not from one pod or one node.
var ImageCauses = []string{
	diagnose.CauseImageNotFound, diagnose.CauseImageLibraryNamespace, diagnose.CauseImageLocalhostRegistry, diagnose.CauseImageUnauthorized,
	diagnose.CauseImagePlatform, diagnose.CauseImageShortName, diagnose.CauseImagePolicy, diagnose.CauseRegistryTLS,
	diagnose.CauseRegistryUnreachable, diagnose.CauseImageRateLimited,
}

// weighImages refuses the references that a kubelet would, and returns the pod as a status lists it, with the images that it may pull.
func (t *trial) weighImages(pod *plannedPod) *v1.Pod {
	state := t.Observer.AnyPod(pod.Pod, t.now)
	summary := &v1.Pod{Name: state.GetObject().GetName(), Role: pod.role}
	written := map[string]*corev1.Container{}
	for _, c := range containersOf(pod.Pod) {
		written[c.Name] = c
	}
	for _, c := range state.GetPod().GetContainers() {
		image, spec := &v1.Image{Container: c.GetName(), Reference: c.GetImage()}, cmp.Or(written[c.GetName()], &corev1.Container{})
		if spec.Image != "" && fullName(spec.Image) == "" {
			t.blockers = append(t.blockers, imageBlocker(diagnose.Describe(diagnose.CauseImageInvalidName, "", ""), summary, image))
		}
		if spec.ImagePullPolicy == corev1.PullNever {
			t.skip(fmt.Sprintf("Whether its node has the image %s, which it may not pull.", c.GetImage()))
		} else {
			summary.Images = append(summary.Images, image)
		}
	}
	return summary
}

// mayHavePullSecrets allows for those that admission copies from a service account.
func (p *plannedPod) mayHavePullSecrets() bool {
	return len(p.Spec.ImagePullSecrets) > 0 || p.Spec.ServiceAccountName != "" && !p.tried.GetAdmitted()
}

// fullName has the registry and the tag that a reference leaves out. It is empty for one that is not valid.
func fullName(image string) string {
	named, err := reference.ParseNormalizedNamed(image)
	if err != nil {
		return ""
	}
	return reference.TagNameOnly(named).String()
}

func imageBlocker(b *v1.Blocker, pod *v1.Pod, image *v1.Image) *v1.Blocker {
	b.Step, b.Pod, b.Role, b.Container, b.Image = v1.StepPull, pod.GetName(), pod.GetRole(), image.GetContainer(), image.GetReference()
	return b
}

// Pull is how an image fared in one sandbox.
type Pull struct {
	At time.Time
	// Failure is nil if it was pulled. Ongoing says that the sandbox still fails so.
	Failure *v1.Blocker
	Ongoing bool
}

// Pulls has the newest word on each image, by its full name.
type Pulls map[string]Pull

// Learn takes what a sandbox's status says of its images.
func (p Pulls) Learn(status *v1.Sandbox) {
	note := func(image string, pull Pull) {
		if name := fullName(image); name != "" && pull.At.After(p[name].At) {
			p[name] = pull
		}
	}
	for _, b := range status.GetBlockers() {
		if diagnose.HasCause(b, ImageCauses...) {
			note(b.GetImage(), Pull{At: cmp.Or(b.GetSince(), status.GetCreatedAt()).AsTime(), Failure: b, Ongoing: status.GetEndedAt() == nil && !status.GetStale()})
		}
	}
	for _, pod := range status.GetPods() {
		for _, image := range pod.GetImages() {
			if image.GetDigest() != "" {
				// Times are whole seconds. A tie goes to the success, which cannot give a false "needs action".
				note(image.GetReference(), Pull{At: cmp.Or(status.GetReadyAt(), status.GetCreatedAt()).AsTime().Add(time.Second)})
			}
		}
	}
}

// Doubts reports whether any of a predicted status's images is in doubt, so that a success elsewhere is worth looking for.
func (p Pulls) Doubts(status *v1.Sandbox) bool {
	return slices.ContainsFunc(status.GetPods(), func(pod *v1.Pod) bool {
		return slices.ContainsFunc(pod.GetImages(), func(image *v1.Image) bool {
			return p[fullName(image.GetReference())].Failure != nil || isPodmanLocal(image.GetReference())
		})
	})
}

// isPodmanLocal reports the name that Podman and Buildah give an image that was built and never pushed.
func isPodmanLocal(image string) bool { return strings.HasPrefix(image, "localhost/") }

// Judge adds to a predicted status what its images' recent pulls suggest. Only a failure that still goes on keeps
// its verdict: the image may have been pushed since another, and a pull secret may open a registry that refused.
func (p Pulls) Judge(status *v1.Sandbox, hasPullSecrets bool, now time.Time) {
	judged := map[string]bool{"": true}
	for _, pod := range status.GetPods() {
		for _, image := range pod.GetImages() {
			name := fullName(image.GetReference())
			if judged[name] {
				continue
			}
			judged[name] = true
			switch pull, known := p[name]; {
			case diagnose.HasCause(pull.Failure, diagnose.CauseImageShortName) && image.GetReference() != pull.Failure.GetImage():
				// That failure came from how the name was written.
			case pull.Failure != nil:
				AddBlocker(status, imageBlocker(pull.blocker(hasPullSecrets, now), pod, image))
			case !known && isPodmanLocal(name):
				b := diagnose.Describe(diagnose.CauseImageLocalhostRegistry, "", "")
				b.Verdict, b.Explanation = v1.Verdict_VERDICT_UNKNOWN, "To a node, localhost is the node itself. This image starts only on a node that it has been loaded onto."
				AddBlocker(status, imageBlocker(b, pod, image))
			}
		}
	}
	if len(judged) > 1 {
		status.NotChecked = append(status.NotChecked, "Whether its images exist: no registry is contacted, so only their form and their recent pulls in this workspace count.")
	}
}

func (p Pull) blocker(hasPullSecrets bool, now time.Time) *v1.Blocker {
	seen := p.Failure
	b := &v1.Blocker{Causes: seen.GetCauses(), Advice: seen.GetAdvice(), Actor: seen.GetActor(), Verdict: seen.GetVerdict()}
	b.Explanation = "Another sandbox in this workspace cannot pull this image. " + seen.GetExplanation()
	if !p.Ongoing {
		b.Verdict = v1.Verdict_VERDICT_UNKNOWN
		b.Explanation = fmt.Sprintf("Another sandbox in this workspace could not pull this image %s ago, which may have changed since. %s",
			duration.Format(max(now.Sub(p.At), time.Second)), seen.GetExplanation())
	} else if hasPullSecrets && diagnose.HasCause(b, diagnose.CauseImageUnauthorized, diagnose.CauseImageNotFound) {
		b.Verdict = v1.Verdict_VERDICT_UNKNOWN
		b.Explanation += " This one's pull secrets may give it access."
	} else if diagnose.HasCause(b, diagnose.CauseImagePlatform) {
		b.Verdict = v1.Verdict_VERDICT_UNKNOWN
		b.Explanation += " This one may get another kind of node."
	}
	if b.GetVerdict() == v1.Verdict_VERDICT_NEEDS_ACTION {
		// A status tells when a pull first failed, and not when it last did.
		b.Explanation += " This rests on that sandbox's last attempt, which can be 5 minutes old: a fix since then does not show yet."
	}
	return b
}
