package domain

// Files returns the digest of the revision's archive, and then those of its resources.
func (r CharmRevision) Files() []Digest {
	files := []Digest{r.SHA256}
	for _, resource := range r.Resources {
		files = append(files, resource.SHA256)
	}
	return files
}
