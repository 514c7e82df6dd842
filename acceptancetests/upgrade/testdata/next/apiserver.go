package apiserver

import (
	"fmt"
	"net/http"

	"github.com/muster-ha/muster/internal/controller/store"
)

func init() {
	registerPath(http.MethodPut, "/greet", writers, func(s *server, w http.ResponseWriter, request *http.Request) {
		names, err := write(request.Context(), s, store.Greet{Name: "world"})
		if err != nil {
			s.refuse(w, request, err)
			return
		}
		fmt.Fprint(w, names)
	})
}
