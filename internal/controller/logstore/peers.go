package logstore

import (
	"github.com/muster-ha/muster/internal/controller/peer"
	"github.com/muster-ha/muster/internal/controller/presence"
	"github.com/muster-ha/muster/internal/core/domain"
)

// The methods of a controller's store, which its log-keeper serves.
const (
	AppendMethod        peer.Method[Batch, struct{}]                      = "/muster.peer/AppendLogs"
	PageMethod          peer.Method[PageQuery, Answer]                    = "/muster.peer/PageLogs"
	TailMethod          peer.Method[TailQuery, Answer]                    = "/muster.peer/TailLogs"
	RecordChangesMethod peer.Method[[]presence.Change, struct{}]          = "/muster.peer/NotePresence"
	ChangesMethod       peer.Method[domain.MachineKey, []presence.Change] = "/muster.peer/PresenceChanges"
	LatestMethod        peer.Method[struct{}, []presence.Change]          = "/muster.peer/LatestPresence"
)
