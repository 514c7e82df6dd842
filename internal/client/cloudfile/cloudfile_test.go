package cloudfile_test

import (
	"crypto/ed25519"
	"crypto/rand"
	"crypto/x509"
	"encoding/pem"
	"os"
	"path/filepath"
	"strings"
	"testing"

	"github.com/google/go-cmp/cmp"
	"pgregory.net/rapid"

	"github.com/muster-ha/muster/internal/client/cloudfile"
	"github.com/muster-ha/muster/plugins"
)

func must[T any](value T, err error) func(*testing.T) T {
	return func(t *testing.T) T {
		t.Helper()
		if err != nil {
			t.Fatal(err)
		}
		return value
	}
}

func same[T any](t *testing.T, want, got T) {
	t.Helper()
	if diff := cmp.Diff(want, got); diff != "" {
		t.Errorf("-want +got:\n%s", diff)
	}
}

func refused(t *testing.T, err error, want string) {
	t.Helper()
	if err == nil || !strings.Contains(err.Error(), want) || strings.Contains(err.Error(), "hunter2") {
		t.Errorf("got %v, want %q and no secret", err, want)
	}
}

func samples(t *testing.T) (cloudfile.Clouds, cloudfile.Credentials) {
	t.Helper()
	return must(cloudfile.ReadClouds("testdata/clouds.yaml"))(t), must(cloudfile.ReadCredentials("testdata/credentials.yaml"))(t)
}

func oauth(key string) plugins.Credential {
	return plugins.Credential{AuthType: "oauth1", Attributes: map[string]string{"maas-oauth": key}}
}

func TestResolve(t *testing.T) {
	clouds, credentials := samples(t)
	same(t, cloudfile.Choice{Type: "maas", CredentialName: "ops", Cloud: plugins.Cloud{
		Name: "lab", Region: "west", Endpoint: "http://maas.example:5240/MAAS", SkipTLSVerify: true,
		Config: map[string]string{"default-base": "ubuntu@22.04", "enable-os-upgrade": "false"}, Credential: oauth("aa:bb:cc"),
	}}, must(cloudfile.Resolve(clouds, credentials, "lab", ""))(t))
	same(t, plugins.Cloud{
		Name: "lab", Region: "east", Endpoint: "http://east.example:5240/MAAS", SkipTLSVerify: true,
		Config: map[string]string{"default-base": "ubuntu@24.04", "enable-os-upgrade": "false"}, Credential: oauth("11:22:33"),
	}, must(cloudfile.Resolve(clouds, credentials, "lab/East", "ci"))(t).Cloud)
	same(t, plugins.Cloud{Name: "box", Region: "default", Endpoint: "ubuntu@box.example", Config: map[string]string{}},
		must(cloudfile.Resolve(clouds, credentials, "box", ""))(t).Cloud)

	credentials["lab"] = cloudfile.CloudCredentials{DefaultRegion: "east", ByName: map[string]plugins.Credential{"only": oauth("k")}}
	choice := must(cloudfile.Resolve(clouds, credentials, "lab", ""))(t)
	same(t, "east only", choice.Cloud.Region+" "+choice.CredentialName)
}

func TestResolveNeverGuesses(t *testing.T) {
	clouds, credentials := samples(t)
	credentials["lab"] = cloudfile.CloudCredentials{ByName: credentials["lab"].ByName}
	for _, c := range []struct{ target, credential, want string }{
		{"lba", "", `unknown cloud "lba"; did you mean "lab"?`},
		{"lab/north", "", "choose from west, east"},
		{"lab", "opz", `did you mean "ops"?`},
		{"lab", "", "choose one of ci, ops"},
		{"box", "ops", `unknown credential "ops"`},
	} {
		_, err := cloudfile.Resolve(clouds, credentials, c.target, c.credential)
		refused(t, err, c.want)
	}
}

func TestWrittenFilesReadBackAndArePrivate(t *testing.T) {
	public, private, err := ed25519.GenerateKey(nil)
	if err != nil {
		t.Fatal(err)
	}
	der := must(x509.CreateCertificate(rand.Reader, &x509.Certificate{}, &x509.Certificate{}, public, private))(t)
	clouds, credentials := samples(t)
	clouds["tls"] = cloudfile.Cloud{
		Type: "lxd", HostCloudRegion: "a/b", Endpoints: cloudfile.Endpoints{IdentityEndpoint: "i", StorageEndpoint: "s"},
		CACertificates: []string{string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: der}))},
	}
	dir := filepath.Join(t.TempDir(), "new")
	if err := clouds.Write(dir + "/clouds.yaml"); err != nil {
		t.Fatal(err)
	}
	if err := credentials.Write(dir + "/credentials.yaml"); err != nil {
		t.Fatal(err)
	}
	refused(t, cloudfile.Clouds{"a/b": {Type: "maas"}}.Write(dir+"/clouds.yaml"), "name")
	same(t, clouds, must(cloudfile.ReadClouds(dir+"/clouds.yaml"))(t))
	same(t, credentials, must(cloudfile.ReadCredentials(dir+"/credentials.yaml"))(t))
	same(t, 0o600, must(os.Stat(dir+"/credentials.yaml"))(t).Mode())
	same(t, 2, len(must(os.ReadDir(dir))(t)))
}

// saved writes data to the file "f" in dir, and returns its path.
func saved(t rapid.TB, dir string, data []byte) string {
	path := filepath.Join(dir, "f")
	if err := os.WriteFile(path, data, 0o600); err != nil {
		t.Fatal(err)
	}
	return path
}

func TestAnySecretSurvivesWriting(t *testing.T) {
	dir := t.TempDir()
	rapid.Check(t, func(t *rapid.T) {
		secret := rapid.OneOf(rapid.String(), rapid.StringMatching(`(null|no|22\.10|---|[a#:*&!" \n]){0,6}`)).Draw(t, "secret")
		want := cloudfile.Credentials{"c": {ByName: map[string]plugins.Credential{"n": oauth(secret)}}}
		data, err := want.Marshal()
		if err != nil {
			t.Fatal(err)
		}
		if got, err := cloudfile.ReadCredentials(saved(t, dir, data)); err != nil || !cmp.Equal(want, got) {
			t.Fatalf("%q read back as %v, %v", data, got, err)
		}
	})
}

func TestBadFiles(t *testing.T) {
	for text, want := range map[string]string{
		"lab: {type: maas}":                                    `f:1: the file must start with "clouds:"`,
		"cloud: {lab: {type: maas}}":                           `did you mean "clouds"?`,
		"clouds:\n  lab:\n    endpiont: x":                     `f:3: unknown key "endpiont"; did you mean "endpoint"?`,
		"clouds:\n  lab: {endpoint: x}":                        `f:2: cloud "lab" has no type`,
		"clouds: {a/b: {type: maas}}":                          "a cloud's name",
		"clouds: {a: {type: maas, regions: [x]}}":              `"regions" must be a mapping`,
		"clouds: {a: {type: maas, region-config: {x: {}}}}":    `unknown region "x"`,
		"clouds: {a: {type: maas, ca-certificates: [ca.pem]}}": "not a PEM certificate",
		"clouds: {a: {type: maas, skip-tls-verify: maybe}}":    "true or false",
	} {
		_, err := cloudfile.ReadClouds(saved(t, t.TempDir(), []byte(text)))
		refused(t, err, want)
	}
	for text, want := range map[string]string{
		"credentials: {lab: {ops: {maas-oauth: hunter2}}}":            "has no auth-type",
		"credentials: {lab: {ops: {auth_type: oauth1}}}":              `did you mean "auth-type"?`,
		"credentials: {lab: {maas-oauth: hunter2}}":                   "indented beneath",
		"credentials: {lab: {default-credentail: ops}}":               `did you mean "default-credential"?`,
		"credentials: {lab: {ops: {auth-type: oauth1, key:hunter2}}}": "malformed attribute",
	} {
		_, err := cloudfile.ReadCredentials(saved(t, t.TempDir(), []byte(text)))
		refused(t, err, want)
	}
}

var schemas = []plugins.CredentialSchema{
	{AuthType: "oauth1", Attributes: []plugins.CredentialAttribute{{Name: "maas-oauth"}}},
	{AuthType: "certificate", Attributes: []plugins.CredentialAttribute{{Name: "key", File: true}, {Name: "cert", File: true, Optional: true}}},
}

func TestACredentialMustFitASchema(t *testing.T) {
	check := func(credential plugins.Credential, schemas []plugins.CredentialSchema) error {
		_, err := cloudfile.Inline(credential, schemas)
		return err
	}
	same(t, nil, check(oauth("k"), schemas))
	same(t, nil, check(plugins.Credential{}, nil))
	same(t, nil, check(plugins.Credential{AuthType: "empty"}, nil))
	refused(t, check(plugins.Credential{}, schemas), "needs a credential of auth-type oauth1 or certificate")
	refused(t, check(plugins.Credential{AuthType: "oauth"}, schemas), `did you mean "oauth1"?`)
	refused(t, check(oauth(""), schemas), "needs a value for maas-oauth")
	misspelled := plugins.Credential{AuthType: "oauth1", Attributes: map[string]string{"maas-auth": "hunter2"}}
	refused(t, check(misspelled, schemas), `did you mean "maas-oauth"?`)
}

func TestInlineReadsOnlyFileAttributesThatArePaths(t *testing.T) {
	home := t.TempDir()
	t.Setenv("HOME", home)
	if err := os.WriteFile(filepath.Join(home, "key.pem"), []byte("from file\n"), 0o600); err != nil {
		t.Fatal(err)
	}
	given := plugins.Credential{AuthType: "certificate", Attributes: map[string]string{"key": "~/key.pem", "cert": "two\nlines"}}
	same(t, map[string]string{"key": "from file\n", "cert": "two\nlines"}, must(cloudfile.Inline(given, schemas))(t).Attributes)
	same(t, "~/key.pem", given.Attributes["key"])
	same(t, oauth("~/key.pem"), must(cloudfile.Inline(oauth("~/key.pem"), schemas))(t))

	given.Attributes["key"] = "~/hunter2"
	_, err := cloudfile.Inline(given, schemas)
	refused(t, err, "cannot read the file that key names: no such file")
}
