// Package wire is what the agent and muster-hook-tool say to each other. The agent carries its
// own copy of that program, so both ends are always of one build. Whatever is imported
// here is started with every hook tool.
//
// A tool sends a Call, and then obeys the agent's messages until one is an Exit.
package wire

import (
	"encoding/binary"
	"io"
)

// The variables that lead a tool to its hook. The context id is the hook's secret.
const (
	SocketVariable  = "JUJU_AGENT_SOCKET_ADDRESS"
	ContextVariable = "JUJU_CONTEXT_ID"
)

// Program is the name under which the program is no tool, and takes Launch or Drain as its first argument.
const Program, Launch, Drain = "muster-hook-tool", "launch", "drain"

// OneCore is put in the environment for Launch and Drain, which then start fewer threads. A hook does not inherit it.
const OneCore = "GOMAXPROCS=1"

// Kind says what a message's fields are.
type Kind byte

// The kinds of message.
const (
	// Call has the context id, the tool's name, and then its arguments.
	Call Kind = iota + 1
	// Read has a path, or "-" for standard input. The tool answers with Done or Failed.
	Read
	// Write has a path and its content. The tool answers with Done or Failed.
	Write
	// Done has up to MaxFile+1 bytes of what was read.
	Done
	// Failed has the reason.
	Failed
	// Exit has the exit code as one byte, the standard output and the standard error.
	Exit
)

const (
	// MaxFile bounds a file that a tool reads.
	MaxFile = 2 << 20
	// maxMessage is more than the kernel allows for arguments, and than any tool prints.
	maxMessage = 64 << 20
	lengthSize = 4
)

type wireError string

func (e wireError) Error() string { return string(e) }

const errMalformed = wireError("the message is malformed or too large")

// Message is one turn of the conversation.
type Message struct {
	Kind   Kind
	Fields []string
}

// Field returns a field, or "" if there are too few.
func (m Message) Field(index int) string {
	if index >= len(m.Fields) {
		return ""
	}
	return m.Fields[index]
}

// Send writes a message.
func Send(w io.Writer, kind Kind, fields ...string) error {
	data := append(make([]byte, lengthSize), byte(kind))
	for _, field := range fields {
		data = append(binary.BigEndian.AppendUint32(data, uint32(len(field))), field...)
	}
	if len(data) > maxMessage {
		return errMalformed
	}
	binary.BigEndian.PutUint32(data, uint32(len(data)-lengthSize))
	_, err := w.Write(data)
	return err
}

// Receive reads a message.
func Receive(r io.Reader) (Message, error) {
	var header [lengthSize]byte
	if _, err := io.ReadFull(r, header[:]); err != nil {
		return Message{}, err
	}
	size := binary.BigEndian.Uint32(header[:])
	if size == 0 || size > maxMessage {
		return Message{}, errMalformed
	}
	data := make([]byte, size)
	if _, err := io.ReadFull(r, data); err != nil {
		return Message{}, err
	}
	message := Message{Kind: Kind(data[0])}
	for data = data[1:]; len(data) > 0; {
		if len(data) < lengthSize {
			return Message{}, errMalformed
		}
		length, rest := binary.BigEndian.Uint32(data), data[lengthSize:]
		if uint64(length) > uint64(len(rest)) {
			return Message{}, errMalformed
		}
		message.Fields, data = append(message.Fields, string(rest[:length])), rest[length:]
	}
	return message, nil
}
