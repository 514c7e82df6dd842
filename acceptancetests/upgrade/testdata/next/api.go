package api

import (
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/internal/controller/store"
)

// ServeGreet commits the command of the next format.
func (w *Writer) ServeGreet(response http.ResponseWriter, request *http.Request) error {
	names, err := write(request.Context(), w, store.Greet{Name: "world"})
	if err == nil {
		fmt.Fprint(response, names)
	}
	return err
}
