package cluster

import (
	"context"
	"errors"
	"slices"
	"testing"
	"time"

	"github.com/sibyldb/sibyl/internal/cluster/metadata"
	"github.com/sibyldb/sibyl/internal/cluster/transport"
)

func TestSoleNodeNeverWaits(t *testing.T) {
	inWorld(t, func(w *world) {
		began, n := time.Now(), w.add(1)
		w.startAll(n)
		n.order(createKeyspace("ks"))
		before, first := n.encoded(), n.Cluster
		err := n.submit(createKeyspace("ks"), patience)
		w.refused(err, "ks")
		n.kill()

		n.config.Rack = "other"
		w.refused(n.start(patience), `rack is "rack1" and cannot be changed to "other"`)
		n.config.Rack = ""
		w.startAll(n)
		if n.encoded() != before || n.ID != first.ID || n.identity.Generation <= first.identity.Generation || n.Log.Leader() != n.ID {
			w.Errorf("came back as %+v with %+v", n.identity, n.Log.State().Header)
		}
		if waited := time.Since(began); waited != 0 {
			w.Errorf("waited %v", waited)
		}
	})
}

func TestSixAtOnceFormOneClusterAndMove(t *testing.T) {
	inWorld(t, func(w *world) {
		for i := range 6 {
			w.add(6-i, 1, 2, 3)
		}
		began := time.Now()
		w.startAll(w.nodes...)
		if took := time.Since(began); took > time.Second {
			w.Errorf("joining took %v", took)
		}
		w.awaitVoters(3, w.nodes...)
		w.awaitAgreement(w.nodes...)

		for i, n := range w.nodes {
			n.kill()
			n.place(11+i, 11, 12)
		}
		w.startAll(w.nodes...)
		w.nodes[5].order(createKeyspace("ks"))
		w.awaitAgreement(w.nodes...)
		w.eventually("all see each other", func() bool {
			return !slices.ContainsFunc(w.nodes, func(a *node) bool {
				return slices.ContainsFunc(w.nodes, func(b *node) bool { return !a.IsAlive(b.ID) })
			})
		})
	})
}

func TestWipedSeedMustReplaceItself(t *testing.T) {
	inWorld(t, func(w *world) {
		nodes := w.form(3, 3)
		old := nodes[0].Log.State().Node(nodes[0].ID)
		nodes[0].kill()
		nodes[1].kill()
		wiped := w.add(1, 1, 2)
		w.refused(wiped.start(5*time.Second), "no answer from the seeds 127.0.0.2:7000")

		w.startAll(nodes[1])
		w.refused(wiped.start(patience), "--replace "+old.ID.String())
		wiped.config.Replace = "127.0.0.3"
		w.refused(wiped.start(patience), "Cannot replace a live node")
		wiped.config.Replace = "127.0.0.1"
		w.startAll(wiped)
		w.awaitVoters(3, wiped, nodes[1], nodes[2])
		if tokens := wiped.Log.State().Node(wiped.ID).Tokens; !slices.Equal(tokens, old.Tokens) {
			w.Errorf("the replacement has the tokens %v, not %v", tokens, old.Tokens)
		}

		nodes[0].place(9, 2)
		if err := nodes[0].start(patience); !errors.Is(err, transport.ErrBanished) {
			w.Errorf("the replaced node started with %v", err)
		}
	})
}

func TestWipedSoleSeedFoundsNoSecondCluster(t *testing.T) {
	for _, away := range []time.Duration{0, time.Minute} {
		inWorld(t, func(w *world) {
			nodes := w.form(3, 3)
			nodes[0].kill()
			time.Sleep(away)
			w.refused(w.add(1, 1).start(patience), "--replace "+nodes[0].ID.String())
		})
	}
}

func TestWrongClusterNameIsFinal(t *testing.T) {
	inWorld(t, func(w *world) {
		w.form(1, 1)
		n := w.add(2, 1)
		n.config.ClusterName = "Other"
		w.refused(n.start(time.Millisecond), "'Other'")
		n.config.ClusterName = ""
		w.startAll(n)
	})
}

func TestInterruptedJoinResumes(t *testing.T) {
	inWorld(t, func(w *world) {
		founder, n := w.form(1, 1)[0], w.add(2, 1)
		founder.admitting.Store(false)
		w.refused(n.start(time.Second), "still starting")

		founder.AdmitNewcomers()
		founder.Transport.Handle(transport.Admit, func(ctx context.Context, r transport.Request) ([]byte, error) {
			_, err := founder.handleAdmit(ctx, r)
			return nil, errors.Join(err, errors.New("the answer is lost"))
		})
		w.refused(n.start(time.Second), "the answer is lost")
		n.place(2)
		w.refused(n.start(time.Second), "has begun to join")

		founder.Transport.Handle(transport.Admit, founder.handleAdmit)
		n.place(2, 1)
		w.startAll(n)
		w.awaitVoters(1, founder, n)
	})
}

func TestLeadersLeaveUntilOneNodeRemains(t *testing.T) {
	inWorld(t, func(w *world) {
		w.form(4, 3)
		for _, voters := range []int{3, 1, 1} {
			leader, others := w.byRole()
			leader.order(metadata.Command{Leave: &metadata.LeaveCommand{Node: leader.ID}})
			w.eventually("the leader learns that it is out", leader.isBanished)
			leader.kill()
			w.awaitVoters(voters, others...)
			w.refused(leader.start(patience), "removed from the cluster")
			if _, known := others[0].Gossip.View()[leader.ID]; known {
				w.Error("gossip remembers a removed node")
			}
		}
		last, _ := w.byRole()
		last.order(createKeyspace("ks"))
	})
}

func TestNodeGivenUpWhileCutOffFindsOut(t *testing.T) {
	inWorld(t, func(w *world) {
		nodes := w.form(3, 3)
		w.link(nodes[2], w.network.Cut)
		nodes[0].order(metadata.Command{GiveUp: &metadata.LeaveCommand{Node: nodes[2].ID}})
		if nodes[0].IsAlive(nodes[2].ID) {
			w.Error("a lost node counts as alive")
		}
		w.awaitVoters(1, nodes[:2]...)
		w.link(nodes[2], w.network.Heal)
		w.eventually("the node learns that it is out", nodes[2].isBanished)
	})
}
