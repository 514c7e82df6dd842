package apiserver

import (
	"sync"
	"time"

	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/config"
	"github.com/muster-ha/muster/internal/core/domain"
)

// briefing is what all the agents of a model are told alike. It is shared, and
// so never changed.
type briefing struct {
	model               domain.Model
	controllers         domain.Controllers
	addresses           []string
	certificateLifetime time.Duration
	loggingConfig       string
	keysDigest          string
}

func readBriefing(r store.Reader, uuid domain.ModelUUID) (*briefing, error) {
	model, err := r.Model(uuid)
	if err != nil {
		return nil, err
	}
	controllers, err := r.Controllers()
	if err != nil {
		return nil, err
	}
	settings := model.EffectiveConfig(controllers.Cluster)
	return &briefing{
		model:               model,
		controllers:         controllers,
		addresses:           controllers.AgentAddresses(),
		certificateLifetime: controllers.Cluster.Settings().CertificateLifetime,
		loggingConfig:       config.ModelOf(settings).LoggingConfig,
		keysDigest:          keysDigest(settings),
	}, nil
}

// briefings saves reading a briefing again for each of thousands of agents that
// attach, or are woken, together. It serves only views with the shared index that
// it read at, so it never shows anything but what the view would.
type briefings struct {
	mu      sync.Mutex
	index   uint64
	byModel map[domain.ModelUUID]*briefing
}

func (b *briefings) of(r store.Reader, model domain.ModelUUID) (*briefing, error) {
	index, err := r.SharedIndex()
	if err != nil {
		return nil, err
	}
	b.mu.Lock()
	defer b.mu.Unlock()
	if index != b.index || b.byModel == nil {
		b.index, b.byModel = index, map[domain.ModelUUID]*briefing{}
	}
	if b.byModel[model] == nil {
		b.byModel[model], err = readBriefing(r, model)
	}
	return b.byModel[model], err
}
