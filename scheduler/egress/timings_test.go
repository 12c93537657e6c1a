package egress

import (
	"net"
	"testing"
	"testing/synctest"
	"time"

	"github.com/stretchr/testify/assert"

	"postern/models"
)

func listPhases(result Result) (phases []models.Phase) {
	for phase, duration := range result.Phases {
		if duration > 0 {
			phases = append(phases, models.Phase(phase))
		}
	}
	return phases
}

// omitMeasurements clears the fields that vary between runs.
func omitMeasurements(result Result) Result {
	result.Duration, result.Phases, result.Header = 0, models.PhaseDurations{}, nil
	return result
}

func TestPost_TimesPhasesThatOccur(t *testing.T) {
	t.Parallel()
	for _, protocol := range protocols {
		n := newFakeNetwork(t)
		n.servePublic(protocol, respondNoContent)
		client := n.newClient()
		first := post(t, client, "https://hooks.example")
		assert.Equal(t, []models.Phase{models.PhaseDNS, models.PhaseConnect, models.PhaseTLS, models.PhaseFirstByte}, listPhases(first))
		assert.NotEmpty(t, first.Header.Get("Date"))
		assert.Equal(t, []models.Phase{models.PhaseFirstByte}, listPhases(post(t, client, "https://hooks.example")))
		assert.Equal(t, []models.Phase{models.PhaseDNS}, listPhases(post(t, client, "https://unknown.example")))
	}
	n := newFakeNetwork(t)
	n.serveRaw("10.0.0.1:443", func(conn net.Conn) { _ = conn.Close() })
	assert.Equal(t, []models.Phase{models.PhaseConnect, models.PhaseTLS}, listPhases(post(t, n.newClient("10.0.0.1"), "https://10.0.0.1")))
}

func TestPhaseTimer_IgnoresDialAfterIdleConnectionArrived(t *testing.T) {
	synctest.Test(t, func(t *testing.T) {
		timer := phaseTimer{start: time.Now()}
		for i, phase := range []models.Phase{models.PhaseDNS, models.PhaseConnect, models.PhaseFirstByte, models.PhaseTLS, models.PhaseCount} {
			synctest.Sleep(time.Duration(i+1) * time.Second)
			timer.beginPhase(phase)
		}
		synctest.Sleep(time.Minute)
		assert.Equal(t, models.PhaseDurations{2 * time.Second, 3 * time.Second, 0, 9 * time.Second}, timer.getDurations())
	})
}
