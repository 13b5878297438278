// Package redact decides what, within a status, is for operators only. Its functions change the status in place.
package redact

import v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"

// ForViewer leaves what anyone in the sandbox's workspace may see.
func ForViewer(status *v1.Sandbox) {
	for _, blocker := range status.GetBlockers() {
		blocker.Fit = nil
		if blocker.GetOutputRestricted() {
			blocker.Output = ""
		}
		for _, advice := range blocker.GetAdvice() {
			if advice.GetGeneralText() != "" {
				advice.Text = advice.GetGeneralText()
			}
			advice.Taints, advice.Pool, advice.GeneralText = nil, "", ""
		}
	}
}

// ForOperator removes only the wording that is kept for viewers.
func ForOperator(status *v1.Sandbox) {
	for _, blocker := range status.GetBlockers() {
		for _, advice := range blocker.GetAdvice() {
			advice.GeneralText = ""
		}
	}
}
