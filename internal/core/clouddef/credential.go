package clouddef

import (
	"maps"
	"slices"
	"strings"

	"github.com/juju/errors"

	"github.com/muster-ha/muster/internal/base/lists"
	"github.com/muster-ha/muster/internal/base/suggest"
	"github.com/muster-ha/muster/plugins"
)

// EmptyAuthType is how Juju spells a credential that holds nothing.
const EmptyAuthType = "empty"

// CheckCredential returns the schema, among those that a provider declares, that a
// credential fits. The zero credential stands for none.
func CheckCredential(credential plugins.Credential, schemas []plugins.CredentialSchema) (plugins.CredentialSchema, error) {
	if len(schemas) == 0 {
		schemas = []plugins.CredentialSchema{{AuthType: EmptyAuthType}}
	}
	var authTypes []string
	for _, schema := range schemas {
		if schema.AuthType == credential.AuthType || credential.AuthType == "" && schema.AuthType == EmptyAuthType {
			return schema, checkAttributes(credential, schema)
		}
		authTypes = append(authTypes, schema.AuthType)
	}
	if credential.AuthType == "" {
		return plugins.CredentialSchema{}, errors.Errorf("the cloud needs a credential of auth-type %s; add one with add-credential", strings.Join(authTypes, " or "))
	}
	return plugins.CredentialSchema{}, errors.Errorf("the cloud does not accept auth-type %q%s", credential.AuthType, suggest.Alternatives(credential.AuthType, authTypes))
}

func checkAttributes(credential plugins.Credential, schema plugins.CredentialSchema) error {
	names := lists.Map(schema.Attributes, func(a plugins.CredentialAttribute) string { return a.Name })
	for _, name := range slices.Sorted(maps.Keys(credential.Attributes)) {
		if !slices.Contains(names, name) {
			return errors.Errorf("auth-type %s has no attribute %q%s", schema.AuthType, name, suggest.Alternatives(name, names))
		}
	}
	for _, attribute := range schema.Attributes {
		if !attribute.Optional && credential.Attributes[attribute.Name] == "" {
			return errors.Errorf("auth-type %s needs a value for %s", schema.AuthType, attribute.Name)
		}
	}
	return nil
}
