package maas

import (
	"context"
	"net/url"
	"strconv"

	"github.com/muster-ha/muster/plugins"
	"github.com/muster-ha/muster/plugins/providerutil"
	"github.com/muster-ha/muster/providers/maas/internal/api"
)

// The workload annotations that hold a mark.
const (
	keyCluster    = "muster-cluster"
	keyGeneration = "muster-generation"
	keyClaim      = "muster-claim"
	keyModel      = "muster-model"
	keyMachine    = "muster-machine"
	keyKeep       = "muster-keep"
)

// milestone is an annotation that records how far a claim has come. Its value
// is the claim, so that one left over from another allocation means nothing.
type milestone string

const (
	// started tells a node that fell back to Allocated from one never deployed.
	started milestone = "muster-started"
	// releasing is set just before a release, and removed once MAAS accepts it.
	releasing milestone = "muster-releasing"
	// erase says that the disks hold secrets, so that a release must have them erased.
	erase milestone = "muster-erase"
	// adopted is set with the mark of a node that muster did not deploy.
	adopted milestone = "muster-adopted"
	// superseded names the claim that deployed a node which was then adopted. It
	// outlasts the adoption, as that claim's agent_name does.
	superseded milestone = "muster-superseded"
)

func (m milestone) reached(node api.Node, claim plugins.Claim) bool {
	return claim != "" && node.Annotations[string(m)] == string(claim)
}

func markedClaim(node api.Node) plugins.Claim { return plugins.Claim(node.Annotations[keyClaim]) }

// readMark returns the zero mark unless the node has a readable one for the claim.
func readMark(node api.Node, claim plugins.Claim) plugins.Mark {
	notes := node.Annotations
	generation, badGeneration := strconv.ParseUint(notes[keyGeneration], 10, 64)
	keep, badKeep := strconv.ParseBool(notes[keyKeep])
	if claim == "" || markedClaim(node) != claim || badGeneration != nil || badKeep != nil {
		return plugins.Mark{}
	}
	mark := plugins.Mark{
		Cluster: plugins.ClusterID(notes[keyCluster]), Generation: generation, Claim: claim,
		Model: notes[keyModel], Machine: notes[keyMachine], Keep: keep,
	}
	if adopted.reached(node, claim) {
		mark.Tenure = plugins.Adopted
	}
	return mark
}

func bearsMark(node api.Node, claim plugins.Claim) bool {
	return readMark(node, claim) != plugins.Mark{}
}

func annotations(mark plugins.Mark) url.Values {
	return url.Values{
		keyCluster:    {string(mark.Cluster)},
		keyGeneration: {strconv.FormatUint(mark.Generation, 10)},
		keyClaim:      {string(mark.Claim)},
		keyModel:      {mark.Model},
		keyMachine:    {mark.Machine},
		keyKeep:       {strconv.FormatBool(mark.Keep)},
	}
}

func checkGeneration(node api.Node, mark plugins.Mark) error {
	return providerutil.CheckGeneration(node.Hostname, readMark(node, mark.Claim), mark)
}

// record stores the milestones, and the mark if the node lacks it.
func (s *site) record(ctx context.Context, node api.Node, mark plugins.Mark, milestones ...milestone) (api.Node, error) {
	missing := url.Values{}
	if !bearsMark(node, mark.Claim) {
		missing = annotations(mark)
	}
	for _, m := range milestones {
		if !m.reached(node, mark.Claim) {
			missing.Set(string(m), string(mark.Claim))
		}
	}
	if len(missing) == 0 {
		return node, nil
	}
	return s.writeNotes(ctx, node, missing)
}

// writeNotes stores annotations. Every failure is Transient, even a 403: that
// means that the node has changed hands, as a repeat of the call will find.
func (s *site) writeNotes(ctx context.Context, node api.Node, notes url.Values) (api.Node, error) {
	marked, err := s.client.Annotate(ctx, node.ID, notes)
	if err != nil {
		return node, plugins.Errorf(plugins.Transient, "marking %s: %w", node.Hostname, err)
	}
	return marked, nil
}

func (p *provider) Mark(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.annotate(ctx, id, mark, annotations(mark), func(node api.Node) bool { return readMark(node, mark.Claim) == mark })
}

func (p *provider) EraseOnRelease(ctx context.Context, id plugins.InstanceID, mark plugins.Mark) error {
	return p.annotate(ctx, id, mark, url.Values{string(erase): {string(mark.Claim)}}, func(node api.Node) bool {
		tooLate := node.Status.Leaving() && !node.Status.Releasable()
		return tooLate || readMark(node, mark.Claim).Keep || erase.reached(node, mark.Claim)
	})
}

// annotate stores notes on a node that the mark may change, unless that is needless.
func (p *provider) annotate(ctx context.Context, id plugins.InstanceID, mark plugins.Mark, notes url.Values, needless func(api.Node) bool) error {
	s, end, err := p.begin(ctx, mark.Claim)
	if err != nil {
		return err
	}
	defer end()
	node, claimed, err := s.ownership.readClaimed(ctx, api.SystemID(id), mark.Claim)
	if err != nil {
		return err
	}
	if !claimed {
		return notClaimed(id)
	}
	if err := checkGeneration(node, mark); err != nil || needless(node) {
		return err
	}
	if _, err := s.client.Annotate(ctx, node.ID, notes); err != nil {
		return s.ownership.whyRefused(ctx, "marking", node, mark.Claim, err)
	}
	return nil
}
