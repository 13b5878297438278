package fold_test

import (
	"fmt"
	"strings"
	"testing"
	"time"

	"github.com/stretchr/testify/assert"
	"github.com/stretchr/testify/require"
	"google.golang.org/protobuf/types/known/durationpb"

	v1 "github.com/sandwatch/sandwatch/schemas/sandwatch/v1"
	"github.com/sandwatch/sandwatch/services/internal/fold"
	"github.com/sandwatch/sandwatch/services/internal/testutil/facttest"
)

func evidenceOf(facts []*v1.Fact) *v1.Evidence {
	evidence := &v1.Evidence{}
	for _, fact := range facts {
		fold.Merge(evidence, fact)
	}
	return evidence
}

func statusOf(s *story) (*v1.Sandbox, time.Time) { return fold.Status(s.Key, evidenceOf(s.Facts)) }

func brief(status *v1.Sandbox) string {
	if status == nil {
		return "none"
	}
	text := strings.TrimPrefix(status.GetPhase().String(), "PHASE_") + " "
	for _, step := range status.GetSteps() {
		text += strings.TrimPrefix(step.GetState().String(), "STEP_STATE_")[:1]
	}
	if status.GetNeverReady() {
		text += " never-ready"
	}
	if status.ExitCode != nil {
		text += fmt.Sprint(" exit=", status.GetExitCode())
	}
	for _, blocker := range status.GetBlockers() {
		text += " " + strings.TrimSuffix(blocker.GetRole()+"/"+blocker.GetContainer(), "/") + ":" + blocker.GetCauses()[0].GetCode()
	}
	return text
}

func TestStatus(t *testing.T) {
	for _, test := range stories {
		t.Run(test.name, func(t *testing.T) {
			s := facttest.New("team", "x")
			test.tell(s)

			status, _ := statusOf(s)

			require.Equal(t, test.want, brief(status))
			if blockers := status.GetBlockers(); len(blockers) > 0 {
				assert.Equal(t, test.message, blockers[0].GetMessage())
				assert.NotNil(t, blockers[0].GetSince())
			}
		})
	}
}

func TestAnOwnerNamesTheSandboxAndSetsItsDeadlines(t *testing.T) {
	s := facttest.New("shared", "team-a--x")
	created := s.Now
	sandbox := s.Sandbox(&v1.Identity{
		Platform: "openshell", Name: "x", Workspace: "team-a", Grace: durationpb.New(time.Minute), GivesUpAfter: durationpb.New(5 * time.Minute),
	})
	pod := s.Pod("workload", sandbox.Ref, gated)

	status, recheckAt := statusOf(s)
	assert.Equal(t, []string{"openshell", "team-a", "x"}, []string{status.GetPlatform(), status.GetWorkspace(), status.GetName()})
	assert.Equal(t, v1.SchedulingState_SCHEDULING_STATE_GATED, status.GetScheduling().GetState())
	assert.Equal(t, created.Add(time.Minute), recheckAt)
	assert.Equal(t, created.Add(5*time.Minute), status.GetPlatformDeadline().AsTime())

	pod.Ready()
	status, recheckAt = statusOf(s)
	assert.Zero(t, recheckAt)
	assert.Nil(t, status.GetPlatformDeadline())
	assert.Equal(t, "sha256:main", status.GetPods()[0].GetImages()[2].GetDigest())
}

func TestABootstrapFailureIsTheOperatorsToMend(t *testing.T) {
	s := facttest.New("team", "x")
	s.Pod("workload", nil).Schedule().Waiting("bootstrap", "ErrImagePull", "registry.test/bootstrap:1: not found")

	status, _ := statusOf(s)

	assert.Equal(t, v1.Actor_ACTOR_OPERATOR, status.GetBlockers()[0].GetActor())
	assert.Contains(t, status.GetBlockers()[0].GetExplanation(), "bootstrap")
}

func TestASupervisorThatCannotPullTheSandboxImageIsNotThePlatformsFault(t *testing.T) {
	s := facttest.New("team", "x")
	s.Pod("supervisor", request(s, "supervisor"), func(pod *v1.PodState) { pod.Containers[0].Image = facttest.Image }).
		Schedule().Waiting("main", "ErrImagePull", facttest.Image+": not found")

	status, _ := statusOf(s)

	assert.Equal(t, v1.Actor_ACTOR_USER, status.GetBlockers()[0].GetActor())
}

func TestARemovedSandboxSaysWhatBlockedIt(t *testing.T) {
	s := facttest.New("team", "x")
	s.Pod("workload", nil).Unschedulable(noCPU).Delete()

	status, _ := statusOf(s)

	assert.Equal(t, "Removed while blocked: insufficient CPU.", status.GetDetail())
	assert.Equal(t, v1.Verdict_VERDICT_UNSPECIFIED, status.GetVerdict())
}
