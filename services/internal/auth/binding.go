package auth

import (
	"errors"
	"fmt"
	"slices"
	"strconv"
	"strings"
	"unicode"

	"golang.org/x/text/unicode/norm"
	"k8s.io/apimachinery/pkg/util/validation"
)

// Role is what a binding gives.
type Role string

// The roles. Each includes the one before it.
const (
	Viewer   Role = "viewer"
	User     Role = "user"
	Operator Role = "operator"
)

// AllWorkspaces gives a role in every workspace, without an operator's view of the nodes.
const AllWorkspaces = "*"

// Binding gives a role to a subject, to a group, to those whose claim has a value, or to service accounts.
type Binding struct {
	Subject string `json:"subject"`
	Group   string `json:"group"`
	Claim   string `json:"claim"`
	Value   string `json:"value"`
	// Issuer is the name of a ServiceAccountIssuer. Each of its ServiceAccounts is NAMESPACE/NAME or NAMESPACE/*.
	Issuer          string   `json:"issuer"`
	ServiceAccounts []string `json:"serviceAccounts"`

	Role      Role   `json:"role"`
	Workspace string `json:"workspace"`
	// WorkspaceClaim names a claim that lists the workspaces, so that a new tenant needs no new binding.
	WorkspaceClaim string `json:"workspaceClaim"`
}

func (b Binding) check() error {
	switch who := countSet(b.Subject, b.Group, b.Claim, b.Issuer); {
	case (b.Issuer == "") != (len(b.ServiceAccounts) == 0):
		return errors.New("issuer and serviceAccounts go together, as in {issuer: prod, serviceAccounts: [team-a/agent]}")
	case b.Issuer != "" && b.WorkspaceClaim != "":
		return errors.New("service accounts have no workspaceClaim; give workspace")
	case who > 1, who == 0 && b.WorkspaceClaim == "":
		return errors.New("say whom it is for with one of subject, group, claim and issuer")
	case (b.Claim == "") != (b.Value == ""):
		return errors.New("claim and value go together, as in {claim: department, value: research}")
	case b.Subject == "*" || b.Group == "*" || b.Value == "*":
		return errors.New(`"*" is no wildcard for people; name a group that holds them all`)
	}
	switch where := countSet(b.Workspace, b.WorkspaceClaim); {
	case !slices.Contains([]Role{Viewer, User, Operator}, b.Role):
		return fmt.Errorf("role is %q, and must be viewer, user or operator", b.Role)
	case b.Role == Operator && where > 0:
		return errors.New("an operator has every workspace; remove the workspace, or make the role user")
	case b.Role != Operator && where != 1:
		return fmt.Errorf(`a %s needs either workspace (a name, or "*" for all) or workspaceClaim`, b.Role)
	case b.Workspace != "" && b.Workspace != AllWorkspaces && !isWorkspace(b.Workspace):
		return fmt.Errorf(`workspace %q is not a name; give one name, or "*", in each binding`, b.Workspace)
	}
	for _, account := range b.ServiceAccounts {
		namespace, name, _ := strings.Cut(account, "/")
		if len(validation.IsDNS1123Label(namespace)) > 0 || name != "*" && len(validation.IsDNS1123Subdomain(name)) > 0 {
			return fmt.Errorf("the service account %+q must be NAMESPACE/NAME, or NAMESPACE/* for all in one namespace", account)
		}
	}
	return checkNames(b.Subject, b.Group, b.Claim, b.Value, b.WorkspaceClaim)
}

// checkNames refuses a name that looks right and would never match. Names are compared exactly, because
// normalising them could make two people one.
func checkNames(names ...string) error {
	for _, name := range names {
		if name != strings.TrimSpace(name) || strings.ContainsFunc(name, func(r rune) bool { return !unicode.IsPrint(r) }) || !norm.NFC.IsNormalString(name) {
			return fmt.Errorf("%+q has a stray space, an invisible character or a detached accent; type it again", name)
		}
	}
	return nil
}

func countSet(values ...string) int {
	return len(slices.DeleteFunc(values, func(value string) bool { return value == "" }))
}

// isWorkspace accepts namespace names and label values, the two sources of workspace names.
func isWorkspace(name string) bool { return name != "" && len(validation.IsValidLabelValue(name)) == 0 }

func (b Binding) reads(claim string) bool { return b.Claim == claim || b.WorkspaceClaim == claim }

func (b Binding) appliesTo(identity *Identity, claims claims) bool {
	switch account := identity.account; {
	case b.Issuer != account.issuer:
		// Only a binding that names its issuer is for a service account, and that one is for nobody else.
		return false
	case b.Issuer != "":
		return slices.Contains(b.ServiceAccounts, account.namespace+"/"+account.name) || slices.Contains(b.ServiceAccounts, account.namespace+"/*")
	case b.Subject != "":
		return b.Subject == identity.Subject
	case b.Group != "":
		return slices.Contains(identity.Groups, b.Group)
	case b.Claim != "":
		return slices.Contains(claims.values(b.Claim), b.Value)
	}
	return true
}

// grant gives an identity the roles of every binding that applies to it.
func grant(identity *Identity, claims claims, bindings []Binding) {
	identity.Workspaces = map[string]Role{}
	for _, binding := range bindings {
		if !binding.appliesTo(identity, claims) {
			continue
		}
		if binding.Role == Operator {
			identity.Operator = true
			continue
		}
		workspaces := []string{binding.Workspace}
		if binding.WorkspaceClaim != "" {
			// Only the config file may say "*".
			workspaces = slices.DeleteFunc(claims.values(binding.WorkspaceClaim), func(name string) bool { return !isWorkspace(name) })
		}
		for _, workspace := range workspaces {
			if identity.Workspaces[workspace] != User {
				identity.Workspaces[workspace] = binding.Role
			}
		}
	}
}

// claims is a token's payload. A static token has none.
type claims map[string]any

// values returns a claim's value, or those of its list, as text. A dotted name that is not itself a claim
// reaches into objects, as in realm_access.roles.
func (c claims) values(name string) []string {
	value, found := c[name]
	if outer, inner, dotted := strings.Cut(name, "."); !found && dotted {
		object, _ := c[outer].(map[string]any)
		return claims(object).values(inner)
	}
	list, isList := value.([]any)
	if !isList {
		list = []any{value}
	}
	var texts []string
	for _, element := range list {
		switch element := element.(type) {
		case string:
			texts = append(texts, element)
		case bool:
			texts = append(texts, strconv.FormatBool(element))
		case float64:
			texts = append(texts, strconv.FormatFloat(element, 'f', -1, 64))
		}
	}
	return texts
}
