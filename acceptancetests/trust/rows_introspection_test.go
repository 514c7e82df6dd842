package trust

func init() {
	listPaths(rows{
		"GET /introspection/metrics":               forReaders,
		"GET /introspection/debug/pprof/goroutine": forAdmins,
	})
}
