// Command driver holds the conversation with hotfire. Each Go client adds its `hello` and its `member`.
package main

import (
	"encoding/json"
	"fmt"
	"net"
	"os"
	"sync"
	"sync/atomic"
)

type object = map[string]interface{}

// command has the fields of every kind of command.
type command struct {
	Type, Consumer, Topic, Tags, Group, Instance, Result, Mutate string

	Call             uint64
	DelayLevel       *int     `json:"delay_level"`
	SuspendMs        *int     `json:"suspend_ms"`
	NameServers      []string `json:"name_servers"`
	ReportProperties []string `json:"report_properties"`
	Subscriptions    map[string]string
	Settings         object
	Vendor           map[string]string
	Credentials      map[string]string
}

var (
	harness  net.Conn
	sending  sync.Mutex
	calls    sync.Map
	lastCall uint64
)

func main() {
	var err error
	if harness, err = net.Dial("tcp", os.Getenv("HOTFIRE_DRIVER_ADDR")); err != nil {
		fmt.Fprintln(os.Stderr, err)
		os.Exit(1)
	}
	send(hello())
	members := map[string]chan command{}
	for lines := json.NewDecoder(harness); lines.More(); {
		var next command
		if err := lines.Decode(&next); err != nil {
			broken(err)
		}
		if next.Type == "outcome" {
			pending, _ := calls.LoadAndDelete(next.Call)
			pending.(chan command) <- next
			continue
		}
		if members[next.Consumer] == nil {
			members[next.Consumer] = make(chan command, 1024)
			go (&member{name: next.Consumer}).serve(members[next.Consumer])
		}
		members[next.Consumer] <- next
	}
}

func send(report object) {
	sending.Lock()
	defer sending.Unlock()
	if json.NewEncoder(harness).Encode(report) != nil {
		os.Exit(0)
	}
}

func broken(cause error) {
	send(object{"type": "broken", "reason": cause.Error()})
	os.Exit(1)
}

func (m *member) serve(commands chan command) {
	for next := range commands {
		if err := m.obey(next); err != nil {
			send(object{"type": "refused", "consumer": m.name, "reason": err.Error()})
		} else {
			send(object{"type": "done", "consumer": m.name})
		}
	}
}

// deliver reports a listener call, and waits for its outcome.
func deliver(consumer string, messages ...object) command {
	call, pending := atomic.AddUint64(&lastCall, 1), make(chan command, 1)
	calls.Store(call, pending)
	send(object{"type": "delivery", "consumer": consumer, "call": call, "messages": messages})
	return <-pending
}
