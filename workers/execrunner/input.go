package execrunner

import (
	"os"
	"sync"
)

// input is a command's standard input, which may come after the command has begun. It is only ever in memory.
type input struct {
	once sync.Once
	data chan []byte
}

func newInput() *input { return &input{data: make(chan []byte, 1)} }

// supply gives the whole input. Only the first call counts.
func (in *input) supply(data []byte) { in.once.Do(func() { in.data <- data }) }

// discard forgets the input of a command that has ended, and any that comes later.
func (in *input) discard() {
	in.once.Do(func() {})
	select {
	case <-in.data:
	default:
	}
}

// open returns a pipe that yields the input once it is supplied, and then ends.
// The caller closes it when the command has ended, whether or not that read it all.
func (in *input) open() (_ *os.File, closePipe func(), _ error) {
	readEnd, writeEnd, err := os.Pipe()
	if err != nil {
		return nil, nil, err
	}
	var writer sync.WaitGroup
	ended := make(chan struct{})
	writer.Go(func() {
		select {
		case data := <-in.data:
			// A command need not read its input.
			_, _ = writeEnd.Write(data)
			_ = writeEnd.Close()
		case <-ended:
		}
	})
	return readEnd, func() {
		close(ended)
		_, _ = writeEnd.Close(), readEnd.Close()
		writer.Wait()
	}, nil
}
