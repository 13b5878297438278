package diagnose

import (
	"fmt"
	"net/netip"
	"regexp"
	"strings"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
)

// maxImageBytes is more than the longest valid reference: a name of 255, a tag of 128 and a digest.
const maxImageBytes = 600

var (
	// A container's status has the runtime's error without the kubelet's words, which name the image.
	repositoryOnly = regexp.MustCompile(`reading manifest \S+ in ([^\s"]+): |repository ([^\s"]+) not found`)
	registryURL    = regexp.MustCompile(`https?://([^\s/"]+)/v2/`)
)

func explainPull(b *v1.Blocker, r *reading) bool {
	if r.image == "" {
		r.image = imageIn(r.text)
		b.Image = r.image
	}
	if !explainByRow(Image, b, r) {
		return false
	}
	// Podman and Buildah call their local images localhost/NAME. Whatever answers on the node's
	// own port 80 or 443, often an ingress, then fails the pull in its own way.
	if host, _ := splitImage(r.image); host == "localhost" && HasCause(b, CauseRegistryTLS, CauseImageNotFound) {
		b.Advice = append(Lookup(CauseImageLocalhostRegistry).AdviceList(), b.GetAdvice()...)
	}
	return true
}

var pauseImageSigns = NewPhrases("get sandbox image", "pull image", "pulling image", "pull and unpack image", "initializing source", "ErrImagePull")

// explainPauseImage reads a pull error at the start stage. It is about the runtime's own pause image
// when the pod's sandbox cannot be made.
func explainPauseImage(b *v1.Blocker, r *reading) bool {
	if !pauseImageSigns.in(r.words) {
		return false
	}
	pull := *r
	pull.image = ""
	if !explainPull(b, &pull) {
		return false
	}
	if aboutPodSandbox(r) {
		b.Explanation = "The node cannot pull an image that it needs for every pod. " + b.GetExplanation()
		LeaveToOperator(b)
	}
	return true
}

// imageIn finds the first image that a message names.
func imageIn(text string) string {
	for _, lead := range []string{`image "`, `image \"`, `image tag "`, `reference "`, "docker://", "pull access denied for ", "image name ", "Error: image "} {
		_, rest, ok := strings.Cut(text, lead)
		if end := strings.IndexAny(rest, "\"\\ ,\n"); ok && end > 0 && end <= maxImageBytes {
			return strings.TrimSuffix(rest[:end], ":")
		}
	}
	if match := repositoryOnly.FindStringSubmatch(text); match != nil {
		return match[1] + match[2]
	}
	return ""
}

// registryIn finds the host of the first registry URL in a message.
func registryIn(text string) string {
	if match := registryURL.FindStringSubmatch(text); match != nil {
		return match[1]
	}
	return ""
}

// splitImage returns a reference's host, if it names one, and the rest with the tag and the digest.
// It does not validate: a wrong reference still deserves a hint.
func splitImage(image string) (host, path string) {
	if len(image) > maxImageBytes {
		return "", ""
	}
	first, rest, ok := strings.Cut(image, "/")
	if ok && (first == "localhost" || strings.ContainsAny(first, ".:")) {
		return first, rest
	}
	return "", image
}

// inHubLibrary reports whether the image was looked for among Docker Hub's official images.
func inHubLibrary(r *reading) bool {
	host, path := splitImage(r.image)
	if path == "" || strings.Contains(strings.TrimPrefix(path, "library/"), "/") {
		return false
	}
	switch host {
	case "docker.io", "index.docker.io", "registry-1.docker.io", "registry.hub.docker.com":
		return true
	case "":
		// CRI-O may resolve a short name in another registry.
		return !strings.Contains(r.text, "docker://") || strings.Contains(r.text, "docker.io")
	}
	return false
}

func suggestNamespace(b *v1.Blocker, r *reading) {
	_, path := splitImage(r.image)
	path = strings.TrimPrefix(path, "library/")
	if path == "" || !IsName(path) {
		return
	}
	repository := path
	if end := strings.IndexAny(path, ":@"); end >= 0 {
		repository = path[:end]
	}
	b.Advice[0].Text = fmt.Sprintf("The reference has no namespace, so Docker Hub read it as library/%s. Did you mean docker.io/<user>/%s?", repository, path)
}

// onLoopback reports whether the image's registry is the node itself.
func onLoopback(r *reading) bool {
	host, _ := splitImage(r.image)
	if r.image == "" {
		host = registryIn(r.text)
	}
	if colon := strings.LastIndexByte(host, ':'); colon > strings.LastIndexByte(host, ']') {
		host = host[:colon]
	}
	address, err := netip.ParseAddr(strings.Trim(host, "[]"))
	return host == "localhost" || (err == nil && (address.IsLoopback() || address.IsUnspecified()))
}
