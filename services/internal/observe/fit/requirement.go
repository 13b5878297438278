package fit

import (
	"maps"
	"slices"
	"strings"
	"unique"

	corev1 "k8s.io/api/core/v1"
	"k8s.io/apimachinery/pkg/util/validation"
	"k8s.io/component-helpers/scheduling/corev1/nodeaffinity"
)

// requirement is one part of a pod's selector or required affinity. A node must meet them all.
type requirement struct {
	text string
	// terms are its alternatives, for a node that does not exist yet.
	terms []corev1.NodeSelectorTerm
	// metBy may overwrite scratch, whose Labels must not be nil.
	metBy func(n *node, scratch *corev1.Node) bool
}

// requirementsOf splits as finely as it can, so that advice can name the very part that fails.
func requirementsOf(spec *corev1.PodSpec) []requirement {
	var result []requirement
	for _, key := range slices.Sorted(maps.Keys(spec.NodeSelector)) {
		want := label{unique.Make(key), unique.Make(spec.NodeSelector[key])}
		term := corev1.NodeSelectorTerm{MatchExpressions: []corev1.NodeSelectorRequirement{labelIs(key, want.value.Value())}}
		result = append(result, requirement{key + "=" + want.value.Value(), []corev1.NodeSelectorTerm{term}, func(n *node, _ *corev1.Node) bool {
			return slices.Contains(n.labels, want)
		}})
	}
	if spec.Affinity == nil || spec.Affinity.NodeAffinity == nil || spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution == nil {
		return result
	}
	terms := spec.Affinity.NodeAffinity.RequiredDuringSchedulingIgnoredDuringExecution.NodeSelectorTerms
	if len(terms) != 1 || len(terms[0].MatchExpressions) == 0 || len(terms[0].MatchFields) > 0 {
		return append(result, anyOf(terms...))
	}
	for i := range terms[0].MatchExpressions {
		result = append(result, anyOf(corev1.NodeSelectorTerm{MatchExpressions: terms[0].MatchExpressions[i : i+1]}))
	}
	return result
}

func labelIs(key, value string) corev1.NodeSelectorRequirement {
	return corev1.NodeSelectorRequirement{Key: key, Operator: corev1.NodeSelectorOpIn, Values: []string{value}}
}

func anyOf(terms ...corev1.NodeSelectorTerm) requirement {
	alternatives := make([]string, len(terms))
	var keys []unique.Handle[string]
	for i, term := range terms {
		var parts []string
		for _, expression := range slices.Concat(term.MatchExpressions, term.MatchFields) {
			parts = append(parts, expressionText(expression))
			keys = append(keys, unique.Make(expression.Key))
		}
		alternatives[i] = strings.Join(parts, " and ")
	}
	text := strings.Join(alternatives, " or ")
	if text == "" {
		text = "an empty affinity term"
	}
	selector := nodeaffinity.NewLazyErrorNodeSelector(&corev1.NodeSelector{NodeSelectorTerms: terms})
	return requirement{text, terms, func(n *node, scratch *corev1.Node) bool {
		scratch.Name = n.name
		clear(scratch.Labels)
		n.labels.copyTo(scratch.Labels, keys)
		// As in the scheduler, a term that does not parse matches nothing.
		met, _ := selector.Match(scratch)
		return met
	}}
}

// expressionText follows the syntax of kubectl's --selector.
func expressionText(e corev1.NodeSelectorRequirement) string {
	// The text goes into advice, and older API servers let a value be any text.
	shown := slices.Clone(e.Values)
	for i, value := range shown {
		if len(validation.IsValidLabelValue(value)) > 0 && len(validation.IsDNS1123Subdomain(value)) > 0 {
			shown[i] = "<invalid value>"
		}
	}
	values := strings.Join(shown, ",")
	switch e.Operator {
	case corev1.NodeSelectorOpExists:
		return e.Key
	case corev1.NodeSelectorOpDoesNotExist:
		return "!" + e.Key
	case corev1.NodeSelectorOpGt:
		return e.Key + ">" + values
	case corev1.NodeSelectorOpLt:
		return e.Key + "<" + values
	default:
		return e.Key + " " + strings.ToLower(string(e.Operator)) + " (" + values + ")"
	}
}
