package gateway_test

import (
	"strings"
	"testing"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/config"
	"github.com/sandwatch/sandwatch/services/internal/history"
	"github.com/sandwatch/sandwatch/services/internal/history/exportfile"
)

func TestAnExportWarnsOnlyIfItsNodeSummariesWereWithheld(t *testing.T) {
	y := startTenancy(t, config.Limits{})
	// The summary is the last fact, so no line follows it.
	y.stick("team-a", "box")
	for _, test := range []struct {
		subject  string
		until    *v1.Moment
		withheld bool
	}{
		{"viewer", nil, true},
		{"viewer", &v1.Moment{Point: &v1.Moment_Position{Position: 1}}, false},
		{"operator", nil, false},
	} {
		var file, warnings string
		var last *v1.ExportResponse
		for piece, err := range y.as(test.subject).Export(t.Context(), &v1.ExportRequest{Until: test.until}) {
			require.NoError(t, err)
			file, last = file+piece.GetLines(), piece
		}
		facts, err := history.Collect(exportfile.Read("file", strings.NewReader(file), func(warning string) { warnings += warning }))
		require.NoError(t, err)
		assert.NotEmpty(t, facts)
		assert.Equal(t, test.withheld, last.GetWithheld(), test)
		assert.Equal(t, test.withheld, warnings == "file "+exportfile.Withheld, test)
	}
}
