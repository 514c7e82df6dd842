package damagereporter

import (
	"context"
	"crypto/tls"
	"encoding/json"
	"fmt"
	"log/slog"
	"net/http"
	"time"

	"github.com/juju/errors"
	"golang.org/x/sync/errgroup"

	"github.com/muster-ha/muster/agent/api"
	"github.com/muster-ha/muster/agent/api/apierror"
	"github.com/muster-ha/muster/internal/base/listen"
	"github.com/muster-ha/muster/internal/base/termsafe"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/machine/agentconfig"
	"github.com/muster-ha/muster/internal/pki"
)

// noticeOf says what is wrong, and what to do if no other controller answers.
func noticeOf(config agentconfig.Config, damage domain.Damage) string {
	if len(config.Peers) == 0 {
		return fmt.Sprintf(`the state on machine %s, the only controller, is damaged: %s; nothing has been changed. To carry on from a backup: muster restore-backup FILE`,
			config.Machine.ID, damage.Reason)
	}
	return fmt.Sprintf(`the state on controller machine %s is damaged: %s; it rejoins by itself once the other controllers have a majority. `+
		`If they cannot, run "musterd recover" on one that is intact, or else "muster restore-backup"`, config.Machine.ID, damage.Reason)
}

// answerWhileDamaged stands in for the API server, which needs a replica. It ends
// with the worker, which restarts when the machine has a new member id.
func (w *Worker) answerWhileDamaged(ctx context.Context) error {
	for {
		damage, changed := w.config.Agent.Damaged(w.config.Controller.Member)
		if damage != nil {
			return w.serveNotice(ctx, *damage)
		}
		select {
		case <-changed:
		case <-ctx.Done():
			return ctx.Err()
		}
	}
}

func (w *Worker) serveNotice(ctx context.Context, damage domain.Damage) error {
	agent := w.config.Agent
	roots, err := pki.Roots(agent.Get().CACert)
	if err != nil {
		return err
	}
	server := &http.Server{
		Handler: http.HandlerFunc(func(response http.ResponseWriter, _ *http.Request) {
			response.Header().Set(api.HeaderDamaged, termsafe.Line(damage.Reason))
			response.Header().Set("Content-Type", "application/json")
			response.WriteHeader(http.StatusServiceUnavailable)
			failure := apierror.Encode(apierror.New(apierror.Unavailable, "%s", noticeOf(agent.Get(), damage)))
			_ = json.NewEncoder(response).Encode(map[string]string{"code": failure.Code().String(), "message": failure.Message()})
		}),
		TLSConfig: &tls.Config{
			MinVersion: tls.VersionTLS13, ClientAuth: tls.RequireAndVerifyClientCert, ClientCAs: roots,
			GetCertificate: func(*tls.ClientHelloInfo) (*tls.Certificate, error) { return agent.Certificate() },
		},
		ReadHeaderTimeout: 30 * time.Second,
		// A fleet that keeps asking must not keep its connections.
		IdleTimeout: time.Second,
		ErrorLog:    slog.NewLogLogger(w.config.Logger.Handler(), slog.LevelDebug),
	}
	group, ctx := errgroup.WithContext(ctx)
	for _, address := range w.config.Controller.ListenAddresses {
		group.Go(func() error {
			listener, err := listen.TCP(ctx, address)
			if err != nil {
				return errors.Annotate(err, "opening the API port")
			}
			defer func() { _ = listener.Close() }()
			return server.ServeTLS(listener, "", "")
		})
	}
	group.Go(func() error {
		<-ctx.Done()
		return server.Close()
	})
	return group.Wait()
}
