package recording

import (
	"crypto/sha256"
	"encoding/json"
	"fmt"
	"os"
	"path/filepath"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/encoding/protojson"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
)

const digestsPath = "testdata/fold-digests.json"

type foldDigests struct {
	Version    int               `json:"version"`
	Recordings map[string]string `json:"recordings"`
}

// A store is folded again only when fold.Version rises. Without that, a sandbox to which nothing more happens keeps
// the old fold's answer, and replicas of two releases disagree. So -update never changes a digest under the same version.
func TestRecordedFactsKeepTheirStatusesUntilTheFoldsVersionRises(t *testing.T) {
	var want foldDigests
	data, err := os.ReadFile(digestsPath)
	require.NoError(t, err)
	require.NoError(t, json.Unmarshal(data, &want))
	if *update && fold.Version > want.Version {
		want = foldDigests{Version: fold.Version, Recordings: map[string]string{}}
	}
	require.Equal(t, fold.Version, want.Version, "run: go test ./services/internal/history/recording -update")

	paths, err := filepath.Glob("testdata/*.jsonl*")
	require.NoError(t, err)
	require.NotEmpty(t, paths)
	for _, path := range paths {
		name, digest := filepath.Base(path), digestOfEveryStatus(t, path)
		if *update && want.Recordings[name] == "" {
			want.Recordings[name] = digest
		}
		assert.Equal(t, want.Recordings[name], digest, "%s is new or gets other statuses; in that case raise fold.Version; then run with -update", name)
	}
	if *update {
		data, err = json.MarshalIndent(want, "", " ")
		require.NoError(t, err)
		require.NoError(t, os.WriteFile(digestsPath, append(data, '\n'), 0o600))
	}
}

// digestOfEveryStatus covers the whole status after each fact, sentences too, and its waits, since the store holds them.
func digestOfEveryStatus(t *testing.T, path string) string {
	recording, err := Load(path, failOnWarning(t))
	require.NoError(t, err)
	hash, evidence := sha256.New(), map[fold.Key]*v1.Evidence{}
	for _, fact := range recording.facts {
		key := fold.KeyOf(fact.GetKey())
		if evidence[key] == nil {
			evidence[key] = &v1.Evidence{}
		}
		fold.Merge(evidence[key], fact)
		status, recheckAt := fold.Status(fact.GetKey(), evidence[key])
		for _, wait := range fold.Waits(fact.GetKey(), evidence[key], status, 4096) {
			fmt.Fprintln(hash, wait.GetCause(), wait.GetSince(), wait.GetUntil(), wait.GetOutcome())
		}
		text, err := protojson.Marshal(status)
		require.NoError(t, err)
		// The encoder takes out the spaces that protojson varies on purpose.
		require.NoError(t, json.NewEncoder(hash).Encode([]any{json.RawMessage(text), recheckAt.UTC().Format(time.RFC3339Nano)}))
	}
	return fmt.Sprintf("%x", hash.Sum(nil))
}
