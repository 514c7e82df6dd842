package store

import "github.com/muster-ha/muster/internal/core/domain"

// secrets plays a user's secrets. One stays, granted to the application that stays, so that its rows are in the golden file.
func (w *logWriter) secrets() {
	add := AddSecret{Key: domain.SecretKey{Model: fixtureModel, ID: "golden00000000000000"}, Name: "login", Content: domain.SecretContent{"key": []byte("one")}}
	operator(w, add)
	mistake(w, add)
	operator(w, UpdateSecret{Model: fixtureModel, Secret: "login", Description: new("for web"), Content: domain.SecretContent{"key": {0xff}}})
	operator(w, GrantSecret{Model: fixtureModel, Secret: "login", Applications: []domain.ApplicationName{"web"}})
	operator(w, RemoveSecret{Model: fixtureModel, Secret: "login", Revision: 1})
}
