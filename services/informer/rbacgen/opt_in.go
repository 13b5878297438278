package main

import (
	"cmp"
	"fmt"
	"log"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/observe"
)

// kindsOf returns the kinds that a profile asks for by that name or, for "", those that are always watched.
func kindsOf(optIn string) []*observe.Kind {
	kinds := slices.DeleteFunc(slices.Concat(observe.Kinds(), observe.CheckKinds), func(kind *observe.Kind) bool {
		// Checks watch warm pools whether or not a profile asks for their facts.
		return kind.OptIn != optIn || kind == observe.SandboxWarmPools
	})
	slices.SortFunc(kinds, func(a, b *observe.Kind) int {
		return cmp.Or(cmp.Compare(a.Group, b.Group), cmp.Compare(a.Resource, b.Resource))
	})
	return kinds
}

// optIns returns the names by which a profile can ask for kinds.
func optIns() (names []string) {
	for _, kind := range observe.Kinds() {
		if kind.OptIn != "" && len(kindsOf(kind.OptIn)) > 0 && !slices.Contains(names, kind.OptIn) {
			names = append(names, kind.OptIn)
		}
	}
	return names
}

func optInRules(name string) (text string) {
	for _, kind := range kindsOf(name) {
		text += fmt.Sprintf("  - {apiGroups: [%q], resources: [%s], verbs: [get, list, watch]}\n", kind.Group, kind.Resource)
	}
	return text
}

// optInRole returns the end of the example role.
func optInRole() string {
	text := "  # These are watched only if a profile asks for them.\n"
	for _, name := range optIns() {
		text += optInRules(name)
	}
	return text
}

// optInValues returns, for the chart, the rules that each name needs, and the controllers of each opt-in profile.
func optInValues() string {
	text := "optIn:\n"
	for _, name := range optIns() {
		text += "  " + name + ":\n" + optInRules(name)
	}
	profiles, err := observe.OptInProfiles()
	if err != nil {
		log.Fatal(err)
	}
	text += "profileControllers:\n"
	for _, profile := range profiles {
		text += fmt.Sprintf("  %s: [%s]\n", profile.Name, strings.Join(profile.Controllers, ", "))
	}
	return text
}
