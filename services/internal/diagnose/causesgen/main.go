// Command causesgen writes the table of causes as Markdown for the docs, and as JavaScript for the page.
package main

import (
	"errors"
	"fmt"
	"log"
	"os"
	"slices"
	"strings"

	"github.com/sandwatch/sandwatch/services/internal/diagnose"
	"github.com/sandwatch/sandwatch/services/internal/text/enum"
)

const introduction = `<!-- Generated from services/internal/diagnose/table_*.go by "go generate". Do not edit. -->

# Causes

Every blocker has one or more of these codes. Filter by one with ` + "`sandwatch sandbox list --cause CODE`" + `, or look up a
message with ` + "`sandwatch explain --message TEXT`" + `.

| verdict | meaning |
|---|---|
| waiting | It can clear with nobody changing anything. |
| needs action | It cannot clear until someone changes the request or the cluster. |
| unknown | The evidence does not decide. |

The verdict below is what the message proves by itself. A scheduler's message reads the same whether the nodes are busy
or too small, so Sandwatch decides those from the nodes, the autoscaler and the volume claims when it can read them.
A quota refusal is decided from its own numbers, and a missing service account is waiting if it is the default one.
A failing probe, hook or init container is unknown from one message: Sandwatch decides those from the container's restarts.
Some causes, such as a stalled pull, have no message and come from the pod's state.
A row with no code is a narrower case of the row above it.
[Contributing](contributing.md#add-a-cause) says how to add one.
`

const scriptTemplate = `// Code generated from services/internal/diagnose by "go generate". DO NOT EDIT.

export const MIN_READY_MILLISECONDS = %d;

/** @type {Map<string | undefined, { label: string, title: string, interruption: string, endsRun: boolean, otherPool: boolean }>} */
export const CAUSES = new Map([
%s]);
`

func main() {
	if len(os.Args) != 3 {
		log.Fatal("usage: causesgen MARKDOWN_FILE JAVASCRIPT_FILE")
	}
	if err := errors.Join(os.WriteFile(os.Args[1], []byte(markdown()), 0o600), os.WriteFile(os.Args[2], []byte(script()), 0o600)); err != nil {
		log.Fatal(err)
	}
}

func script() string {
	var rows strings.Builder
	for _, c := range diagnose.Causes() {
		fmt.Fprintf(&rows, "  [%q, { label: %q, title: %q, interruption: %q, endsRun: %t, otherPool: %t }],\n",
			c.Code, diagnose.Label(c.Code), c.Title, c.Interruption, c.EndsRun, slices.Contains(diagnose.OtherPoolCauses, c.Code))
	}
	return fmt.Sprintf(scriptTemplate, diagnose.MinReadyTime.Milliseconds(), &rows)
}

func markdown() string {
	var out strings.Builder
	out.WriteString(introduction)
	stage := ""
	for _, cause := range diagnose.Causes() {
		if name := cause.Stage.String(); name != stage {
			stage = name
			fmt.Fprintf(&out, "\n## Stage: %s\n\n| code | verdict | what it means | fix | who |\n|---|---|---|---|---|\n", stage)
		}
		out.WriteString(row("`"+cause.Code+"`", cause.Meaning))
		for _, narrower := range cause.Cases {
			out.WriteString(row("", narrower.Meaning))
		}
	}
	return out.String()
}

func row(code string, m diagnose.Meaning) string {
	fix := "Wait."
	if m.Advice != "" {
		fix = fmt.Sprintf("%s (`%s`)", strings.ReplaceAll(m.Advice, "<", "&lt;"), m.AdviceCode)
	}
	return fmt.Sprintf("| %s | %s | %s | %s | %s |\n", code, enum.Words(m.Verdict), m.Explanation, fix, enum.Words(m.Actor))
}
