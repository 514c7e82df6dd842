package formats

import (
	"crypto/rand"
	"crypto/x509"
	"encoding/json"
	"encoding/pem"
	"regexp"
	"strings"
	"testing"
	"time"
)

var certificateInJSON = regexp.MustCompile(`"-----BEGIN CERTIFICATE-----[^"]*"`)

// redate signs each certificate in the JSON files again, unchanged but for its
// dates, with the CA whose key is in a backup's manifest.
func redate(t *testing.T, manifest []byte, files []file) {
	var keys struct {
		Secrets struct {
			Cert string `json:"ca-cert"`
			Key  string `json:"ca-key"`
		} `json:"secrets"`
	}
	check(t, json.Unmarshal(manifest, &keys))
	der := func(text string) []byte {
		block, _ := pem.Decode([]byte(text))
		return block.Bytes
	}
	ca, key := must(x509.ParseCertificate(der(keys.Secrets.Cert)))(t), must(x509.ParsePKCS8PrivateKey(der(keys.Secrets.Key)))(t)
	for i, f := range files {
		if !strings.HasSuffix(f.name, ".json") {
			continue
		}
		files[i].content = certificateInJSON.ReplaceAllFunc(f.content, func(quoted []byte) []byte {
			var text string
			check(t, json.Unmarshal(quoted, &text))
			certificate := must(x509.ParseCertificate(der(text)))(t)
			from := time.Now().Add(-24 * time.Hour)
			certificate.NotBefore, certificate.NotAfter = from, from.Add(certificate.NotAfter.Sub(certificate.NotBefore))
			signed := must(x509.CreateCertificate(rand.Reader, certificate, ca, certificate.PublicKey, key))(t)
			return must(json.Marshal(string(pem.EncodeToMemory(&pem.Block{Type: "CERTIFICATE", Bytes: signed}))))(t)
		})
	}
}
