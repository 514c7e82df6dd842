package maassim

// listImages answers as if every image had been imported for every architecture of the site.
func (s *server) listImages(*call) (any, error) {
	var resources []object
	for _, name := range s.region.Images() {
		for _, arch := range s.region.Catalogue().Arches {
			id := len(resources) + 1
			resources = append(resources, object{
				"id": id, "type": "Synced", "name": name, "architecture": arch, "resource_uri": uri("boot-resources/%d/", id),
			})
		}
	}
	return resources, nil
}
