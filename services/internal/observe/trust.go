package observe

import (
	"slices"
	"strings"
)

// NamesNamespace reports whether a profile trusts a namespace for a workspace by the name of either.
// A pattern that has neither, such as *, says only that labels are believed there, and not whose namespace it is.
func (o *Observer) NamesNamespace(namespace, workspace string) bool {
	return slices.ContainsFunc(o.platforms, func(p *platform) bool {
		named := slices.DeleteFunc(slices.Clone(p.TrustedNamespaces), func(glob string) bool {
			return glob != namespace && !strings.Contains(glob, workspacePlaceholder)
		})
		return (&platform{Profile: Profile{TrustedNamespaces: named}}).trusts(namespace, workspace)
	})
}
