package domain

import (
	"cmp"
	"crypto/rand"
	"encoding/hex"
	"fmt"
	"regexp"
	"strconv"
	"strings"

	"github.com/muster-ha/muster/plugins"
)

type (
	// ModelUUID identifies a model.
	ModelUUID string
	// MachineID numbers a machine within its model: "3", or "3/lxd/0" for a container.
	MachineID string
	// MemberID identifies a controller in raft. A machine gets a new one each time that it joins.
	MemberID string
	// UserName names a user of the API.
	UserName string
	// CredentialID identifies one certificate issued to a user.
	CredentialID string
	// CloudName names a cloud that the cluster uses.
	CloudName string
	// RequestID makes a client's write happen once.
	RequestID string
	// Digest is a SHA-256, in lowercase hexadecimal.
	Digest string
)

// MachineKey identifies a machine within the cluster.
type MachineKey struct {
	Model ModelUUID `json:"model"`
	ID    MachineID `json:"id"`
}

var (
	machineIDPattern = regexp.MustCompile(`^(0|[1-9][0-9]{0,8})(/lxd/(0|[1-9][0-9]{0,8}))?$`)
	memberIDPattern  = regexp.MustCompile(`^[0-9a-f]{16}$`)
	digestPattern    = regexp.MustCompile(`^[0-9a-f]{64}$`)
)

// ParseMachineID checks a machine id that came from outside.
func ParseMachineID(text string) (MachineID, error) {
	return parseID[MachineID](text, machineIDPattern, "a machine id")
}

// ParseMemberID checks a member id that came from outside.
func ParseMemberID(text string) (MemberID, error) {
	return parseID[MemberID](text, memberIDPattern, "a member id")
}

// ParseDigest checks a digest that came from outside.
func ParseDigest(text string) (Digest, error) {
	return parseID[Digest](text, digestPattern, "a SHA-256")
}

func parseID[ID ~string](text string, pattern *regexp.Regexp, what string) (ID, error) {
	if !pattern.MatchString(text) {
		return "", NotValidf("%q is not %s", text, what)
	}
	return ID(text), nil
}

// Host returns the machine that a container is on, and "" for any other machine.
func (id MachineID) Host() MachineID {
	if host, _, nested := strings.Cut(string(id), "/"); nested {
		return MachineID(host)
	}
	return ""
}

// Compare orders ids by number, each host before its containers.
func (id MachineID) Compare(other MachineID) int {
	host, container := id.numbers()
	otherHost, otherContainer := other.numbers()
	return cmp.Or(cmp.Compare(host, otherHost), cmp.Compare(container, otherContainer))
}

func (id MachineID) numbers() (host, container int) {
	hostText, containerText, nested := strings.Cut(string(id), "/lxd/")
	host, _ = strconv.Atoi(hostText)
	if !nested {
		return host, -1
	}
	container, _ = strconv.Atoi(containerText)
	return host, container
}

// JoinIDs lists ids for a message: "0, 1, 2".
func JoinIDs[ID ~string](ids []ID) string {
	return strings.Join(Strings(ids), ", ")
}

// Strings converts ids for the wire.
func Strings[ID ~string](ids []ID) []string {
	texts := make([]string, len(ids))
	for i, id := range ids {
		texts[i] = string(id)
	}
	return texts
}

// NewClaim returns a random claim.
func NewClaim() plugins.Claim { return plugins.Claim(randomHex(16)) }

// NewMemberID returns a random member id.
func NewMemberID() MemberID { return MemberID(randomHex(8)) }

// NewCredentialID returns a random credential id.
func NewCredentialID() CredentialID { return CredentialID(randomHex(8)) }

// NewUUID returns a random (version 4) UUID.
func NewUUID() string {
	var b [16]byte
	_, _ = rand.Read(b[:])
	b[6], b[8] = b[6]&0x0f|0x40, b[8]&0x3f|0x80
	return fmt.Sprintf("%x-%x-%x-%x-%x", b[:4], b[4:6], b[6:8], b[8:10], b[10:])
}

func randomHex(size int) string {
	b := make([]byte, size)
	_, _ = rand.Read(b)
	return hex.EncodeToString(b)
}

// Compare orders keys by model, then by id.
func (k MachineKey) Compare(other MachineKey) int {
	return cmp.Or(cmp.Compare(k.Model, other.Model), k.ID.Compare(other.ID))
}
