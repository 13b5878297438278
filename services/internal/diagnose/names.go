package diagnose

import "regexp"

// nameForm fits the name of an object, a resource, a node group or an image. It has no room for a sentence or for markup.
var nameForm = regexp.MustCompile(`^[\w./:@-]{0,400}$`)

// IsName reports whether a text from the cluster may stand in an explanation or in advice, which are read as Sandwatch's own words.
// Kubernetes checks neither annotations, nor Events, nor most references to other objects.
func IsName(text string) bool { return nameForm.MatchString(text) }

// AsName returns the text if IsName holds, and a stand-in if not.
func AsName(text string) string {
	if !IsName(text) {
		return "<invalid name>"
	}
	return text
}
