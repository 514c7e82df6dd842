package apiserver

// aside does deep work on another goroutine, and waits for it. A goroutine keeps
// most of the stack that it has ever grown, and each agent's stream has one.
func aside[T any](work func() (T, error)) (result T, err error) {
	panicked := make(chan any)
	go func() {
		defer func() { panicked <- recover() }()
		result, err = work()
	}()
	if cause := <-panicked; cause != nil {
		// The HTTP server then ends only this call.
		panic(cause)
	}
	return result, err
}
