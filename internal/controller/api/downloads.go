package api

import (
	"context"
	"encoding/json"
	"fmt"
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

// A download has downloadTimeout, and a second more for each slowestDownload bytes.
const downloadTimeout, slowestDownload = 10 * time.Minute, 1 << 20

// ServeDownload gives a joining machine the agent. It gives an agent any binary, and the
// charms and resources of its own units, or to a controller's agent those of any unit.
func (s *BinaryService) ServeDownload(w http.ResponseWriter, request *http.Request) error {
	if request.URL.Path == blobs.CharmListPath {
		return s.serveCharmList(w, request)
	}
	digest := domain.Digest(strings.TrimPrefix(request.URL.Path, blobs.URLPath))
	who := CallerOf(request.Context())
	if !who.Joining {
		end, err := s.Downloads.Begin()
		if err != nil {
			return err
		}
		defer end()
	}
	if err := s.checkDownload(request.Context(), who, digest); err != nil {
		return err
	}
	file, err := os.Open(s.Blobs.Path(digest))
	if err != nil {
		// Most likely this controller has yet to fetch it, and the agent's next try reaches one that has it.
		return fmt.Errorf(`%w: it lacks the file; if that lasts, "muster doctor" says what to do`, replica.ErrNotReady)
	}
	defer func() { _ = file.Close() }()
	if info, err := file.Stat(); err == nil && !who.Joining {
		// An agent that stops reading gives up its place.
		allowed := downloadTimeout + time.Duration(info.Size()/slowestDownload)*time.Second
		_ = http.NewResponseController(w).SetWriteDeadline(s.Clock.Now().Add(allowed))
	}
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, file)
	return nil
}

// checkDownload lets a unit's files through on this replica's word, since a barrier for
// each unit would fill raft's log. For all else it brings the replica up to date.
func (s *BinaryService) checkDownload(ctx context.Context, who Caller, digest domain.Digest) error {
	if own, err := store.Read(ctx, s.Store, func(r store.Reader) (bool, error) { return unitsUse(r, who, digest) }); own && err == nil {
		return nil
	}
	if err := s.Replica.Sync(ctx); err != nil {
		return err
	}
	return s.Store.View(ctx, func(r store.Reader) error {
		binaries, err := r.Binaries()
		if err != nil || slices.ContainsFunc(binaries, func(b domain.Binary) bool {
			name, _ := b.Name.Split()
			return b.SHA256 == digest && (name == domain.AgentBinary || !who.Joining)
		}) {
			return err
		}
		if own, err := unitsUse(r, who, digest); own || err != nil {
			return err
		}
		if files, err := controllerFiles(r, who); slices.Contains(files, digest) || err != nil {
			return err
		}
		return domain.NotFoundf("no such binary")
	})
}

func unitsUse(r store.Reader, who Caller, digest domain.Digest) (bool, error) {
	if who.Joining {
		return false, nil
	}
	units, err := r.UnitsOn(who.Machine)
	return slices.ContainsFunc(units, func(unit domain.Unit) bool { return slices.Contains(unit.Charm.Files(), digest) }), err
}

// controllerFiles returns every charm and resource to a controller's agent, and none to another.
// It goes by the machine's record, since a new controller fetches them before it is a member.
func controllerFiles(r store.Reader, who Caller) ([]domain.Digest, error) {
	if who.Joining {
		return nil, nil
	}
	machine, _, err := r.Holder(who.Claim)
	if err != nil || machine.Controller == nil {
		return nil, err
	}
	return r.CharmFiles()
}

func (s *BinaryService) serveCharmList(w http.ResponseWriter, request *http.Request) error {
	ctx := request.Context()
	if err := s.Replica.Sync(ctx); err != nil {
		return err
	}
	files, err := store.Read(ctx, s.Store, func(r store.Reader) ([]domain.Digest, error) { return controllerFiles(r, CallerOf(ctx)) })
	if err != nil {
		return err
	}
	w.Header().Set("Content-Type", "application/json")
	_ = json.NewEncoder(w).Encode(append([]domain.Digest{}, files...))
	return nil
}
