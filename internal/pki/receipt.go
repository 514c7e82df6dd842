package pki

import (
	"crypto/hmac"
	"crypto/sha256"

	"github.com/muster-ha/muster/internal/core/domain"
)

// UploadReceipt returns proof, which only a controller can make, that the holder of a credential uploaded a file.
func UploadReceipt(secrets domain.Secrets, uploader domain.CredentialID, file domain.Digest) []byte {
	mac := hmac.New(sha256.New, secrets.TokenKey)
	mac.Write([]byte("upload " + string(uploader) + " " + string(file)))
	return mac.Sum(nil)
}
