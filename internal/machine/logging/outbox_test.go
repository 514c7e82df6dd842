package logging_test

import (
	"fmt"
	"io"
	"strings"
	"testing"
	"unicode/utf8"

	"github.com/muster-ha/muster/agent/api/musterv1"
	"github.com/muster-ha/muster/internal/machine/logging"
)

func TestTheOutboxObeysTheLevels(t *testing.T) {
	var own strings.Builder
	root := logging.New(&own)
	if err := root.Configure("<root>=WARNING;loud=DEBUG"); err != nil {
		t.Fatal(err)
	}
	root.For("quiet").Info("unheard")
	root.For("loud").With("machine", 3).WithGroup("call").Debug("heard", "error", "no route")
	root.For("loud").Info("\xff" + strings.Repeat("é", logging.MaxMessage))

	batch := root.Outbox().Take()
	if len(batch) != 2 || batch[0].GetMessage() != `heard machine=3 call.error="no route"` || batch[0].GetLevel() != musterv1.LogLevel_LOG_LEVEL_DEBUG {
		t.Fatalf("got %v", batch)
	}
	if long := batch[1].GetMessage(); len(long) > logging.MaxMessage || !utf8.ValidString(long) {
		t.Errorf("a message of %d bytes was not made fit to send", len(long))
	}
	if !strings.Contains(own.String(), "msg=heard module=loud machine=3") {
		t.Errorf("the machine's own log has %.200q", own.String())
	}
}

func TestAFullOutboxSaysHowMuchItDropped(t *testing.T) {
	const logged = 20000
	root := logging.New(io.Discard)
	for i := range logged {
		root.For("test").Info(fmt.Sprint(i))
	}
	var sent []*musterv1.LogRecord
	for more := true; more; {
		select {
		case <-root.Outbox().Waiting():
			sent = append(sent, root.Outbox().Take()...)
		default:
			more = false
		}
	}
	dropped := logged - len(sent[1:])
	if dropped == 0 || !strings.HasPrefix(sent[0].GetMessage(), fmt.Sprintf("dropped %d records", dropped)) || sent[1].GetMessage() != fmt.Sprint(dropped) {
		t.Errorf("%d records are missing, and the rest begin with %v", dropped, sent[:2])
	}
}
