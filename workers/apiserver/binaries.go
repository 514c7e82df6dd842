package apiserver

import (
	"net/http"
	"os"
	"slices"
	"strings"
	"time"

	"connectrpc.com/connect"

	"github.com/muster-ha/muster/internal/binaries/blobs"
	"github.com/muster-ha/muster/internal/controller/replica"
	"github.com/muster-ha/muster/internal/controller/store"
	"github.com/muster-ha/muster/internal/core/domain"
)

const downloadTimeout = 10 * time.Minute

// agentDownloads paces the upgrade of a large model, whose agents all ask at once.
var agentDownloads = make(chan struct{}, 32)

// serveBinary gives a joining machine the agent, and an agent any binary.
func (s *server) serveBinary(w http.ResponseWriter, request *http.Request) {
	digest := domain.Digest(strings.TrimPrefix(request.URL.Path, blobs.URLPath))
	joining := callerOf(request.Context()).joining
	if !joining {
		select {
		case agentDownloads <- struct{}{}:
			defer func() { <-agentDownloads }()
		default:
			s.refuse(w, request, connect.NewError(connect.CodeResourceExhausted, blobs.ErrBusy))
			return
		}
		// An agent that stops reading gives up its place.
		_ = http.NewResponseController(w).SetWriteDeadline(s.Clock.Now().Add(downloadTimeout))
	}
	offered := func(r store.Reader) (bool, error) {
		binaries, err := r.Binaries()
		return slices.ContainsFunc(binaries, func(b domain.Binary) bool {
			name, _ := b.Name.Split()
			return b.SHA256 == digest && (name == domain.AgentBinary || !joining)
		}), err
	}
	err := s.Replica.Sync(request.Context())
	known := false
	if err == nil {
		known, err = store.Read(request.Context(), s.store, offered)
	}
	if err == nil && !known {
		err = domain.NotFoundf("no such binary")
	}
	if err != nil {
		s.refuse(w, request, err)
		return
	}
	file, err := os.Open(s.Blobs.Path(digest))
	if err != nil {
		// This controller has yet to fetch it, and another has it.
		s.refuse(w, request, replica.ErrNotReady)
		return
	}
	defer func() { _ = file.Close() }()
	w.Header().Set("Content-Type", "application/octet-stream")
	http.ServeContent(w, request, "", time.Time{}, file)
}
