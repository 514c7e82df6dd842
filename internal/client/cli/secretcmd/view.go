package secretcmd

import (
	"cmp"
	"crypto/sha256"
	"encoding/hex"
	"encoding/json"
	"io"
	"maps"
	"slices"
	"strconv"
	"time"

	"google.golang.org/protobuf/types/known/timestamppb"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/client/cli/command"
	"github.com/muster-ha/muster/internal/core/domain"
	"github.com/muster-ha/muster/internal/core/secrettext"
)

// modelOwner is shown as the owner of a user's secret.
const modelOwner = "<model>"

// secretViews is by id.
type secretViews map[string]secretView

type secretView struct {
	Revision    int            `json:"revision" yaml:"revision"`
	Checksum    string         `json:"checksum,omitempty" yaml:"checksum,omitempty"`
	Expires     time.Time      `json:"expires,omitzero" yaml:"expires,omitempty"`
	Rotation    string         `json:"rotation,omitempty" yaml:"rotation,omitempty"`
	Rotates     time.Time      `json:"rotates,omitzero" yaml:"rotates,omitempty"`
	Owner       string         `json:"owner" yaml:"owner"`
	Description string         `json:"description,omitempty" yaml:"description,omitempty"`
	Name        string         `json:"name,omitempty" yaml:"name,omitempty"`
	Label       string         `json:"label,omitempty" yaml:"label,omitempty"`
	AutoPrune   bool           `json:"auto-prune,omitempty" yaml:"auto-prune,omitempty"`
	Created     time.Time      `json:"created" yaml:"created"`
	Updated     time.Time      `json:"updated" yaml:"updated"`
	Content     *contentView   `json:"content,omitempty" yaml:"content,omitempty"`
	Revisions   []revisionView `json:"revisions,omitempty" yaml:"revisions,omitempty"`
	Access      []accessView   `json:"access,omitempty" yaml:"access,omitempty"`
}

// contentView follows Juju, which has the keys under "Data" in JSON but not in YAML.
type contentView struct {
	Data map[string]string `json:"Data" yaml:",inline"`
}

type revisionView struct {
	Revision int       `json:"revision" yaml:"revision"`
	Backend  string    `json:"backend" yaml:"backend"`
	Created  time.Time `json:"created" yaml:"created"`
	Updated  time.Time `json:"updated" yaml:"updated"`
	Expires  time.Time `json:"expires,omitzero" yaml:"expires,omitempty"`
}

type accessView struct {
	Target string `json:"target" yaml:"target"`
	Scope  string `json:"scope" yaml:"scope"`
	Role   string `json:"role" yaml:"role"`
}

// timeOf gives whole seconds, as Python before 3.11 cannot read nanoseconds.
func timeOf(at *timestamppb.Timestamp) time.Time {
	if at == nil {
		return time.Time{}
	}
	return at.AsTime().Truncate(time.Second)
}

func viewRevision(r *musterv1.SecretRevision) revisionView {
	return revisionView{Revision: int(r.GetNumber()), Backend: "internal", Created: timeOf(r.GetCreated()), Updated: timeOf(r.GetUpdated()), Expires: timeOf(r.GetExpires())}
}

func viewSecret(secret *musterv1.Secret, withRevisions bool) secretView {
	view := secretView{
		Rotation: secret.GetRotation(), Rotates: timeOf(secret.GetRotates()), Owner: secret.GetOwner(), Description: secret.GetDescription(),
		Label: secret.GetLabel(), AutoPrune: secret.GetAutoPrune(), Created: timeOf(secret.GetCreated()), Updated: timeOf(secret.GetUpdated()),
		Access: lists.Map(secret.GetAccess(), func(a *musterv1.SecretAccess) accessView {
			return accessView{Target: a.GetTarget(), Scope: a.GetScope(), Role: "view"}
		}),
	}
	if view.Owner == "" {
		view.Owner, view.Name, view.Label = modelOwner, view.Label, ""
	}
	for _, revision := range lists.Map(secret.GetRevisions(), viewRevision) {
		view.Revision, view.Expires = revision.Revision, revision.Expires
		if withRevisions {
			view.Revisions = append(view.Revisions, revision)
		}
	}
	return view
}

// reveal adds content. The checksum comes only with it, since it would let a weak password be guessed.
func (v *secretView) reveal(content domain.SecretContent) {
	encoded, _ := json.Marshal(content)
	sum := sha256.Sum256(encoded)
	v.Checksum, v.Content = hex.EncodeToString(sum[:]), &contentView{Data: secrettext.Show(content)}
}

func writeTable(w io.Writer, views secretViews) error {
	ids := slices.SortedFunc(maps.Keys(views), func(a, b string) int {
		return cmp.Or(cmp.Compare(views[a].Owner, views[b].Owner), cmp.Compare(views[a].Name+views[a].Label, views[b].Name+views[b].Label), cmp.Compare(a, b))
	})
	var table command.Table
	table.Row("ID", "Name", "Owner", "Rotation", "Revision", "Last updated")
	for _, id := range ids {
		view := views[id]
		table.Row(id, cmp.Or(view.Name, "-"), view.Owner, cmp.Or(view.Rotation, string(domain.RotateNever)), strconv.Itoa(view.Revision), view.Updated.Format(time.RFC3339))
	}
	return table.Write(w)
}
