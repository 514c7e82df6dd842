package rest

import (
	"slices"
	"strings"
	"time"
)

// Config is a set of LXD configuration keys.
type Config map[string]string

// IsTrue reads a boolean key as LXD does.
func (c Config) IsTrue(key string) bool {
	return slices.Contains([]string{"true", "1", "yes", "on"}, strings.ToLower(c[key]))
}

// Devices are an instance's or a profile's devices, by name.
type Devices map[string]Config

// Update is the body of a Patch. An empty value unsets its key.
type Update struct {
	Config  Config  `json:"config,omitempty"`
	Devices Devices `json:"devices,omitempty"`
}

// Server is the root resource.
type Server struct {
	Auth        string   `json:"auth"`
	Extensions  []string `json:"api_extensions"`
	Environment struct {
		Architecture string `json:"kernel_architecture"`
		Certificate  string `json:"certificate"`
		Clustered    bool   `json:"server_clustered"`
		Name         string `json:"server_name"`
		Product      string `json:"server"`
	} `json:"environment"`
	// Config has a few values that are not strings.
	Config map[string]any `json:"config"`
}

// Trusted reports whether the server knows the client. If not, it shows little else.
func (s Server) Trusted() bool { return s.Auth == "trusted" }

// Product says which product the server is.
func (s Server) Product() Product {
	if s.Environment.Product == "incus" {
		return Incus
	}
	return LXD
}

// Setting returns one value of the server's configuration.
func (s Server) Setting(key string) string {
	value, _ := s.Config[key].(string)
	return value
}

// Member is one server of a cluster.
type Member struct {
	Name         string   `json:"server_name"`
	Status       string   `json:"status"`
	Architecture string   `json:"architecture"`
	Config       Config   `json:"config"`
	Groups       []string `json:"groups"`
}

// Project is a namespace of instances, with its restrictions.
type Project struct {
	Config Config `json:"config"`
}

// Instance is a container or virtual machine.
type Instance struct {
	Name         string    `json:"name"`
	Project      string    `json:"project"`
	Architecture string    `json:"architecture"`
	Location     string    `json:"location"`
	Status       string    `json:"status"`
	Ephemeral    bool      `json:"ephemeral"`
	LastUsed     time.Time `json:"last_used_at"`
	Config       Config    `json:"config"`
	// AllConfig and AllDevices include what profiles add.
	AllConfig  Config  `json:"expanded_config"`
	AllDevices Devices `json:"expanded_devices"`
	State      struct {
		Network map[string]Link `json:"network"`
	} `json:"state"`
}

// Link is the state of a network interface.
type Link struct {
	MAC       string    `json:"hwaddr"`
	Addresses []Address `json:"addresses"`
}

// Address is one address of a Link.
type Address struct {
	Address      string `json:"address"`
	PrefixLength string `json:"netmask"`
	Scope        string `json:"scope"`
}

// NewInstance asks for an instance to be created.
type NewInstance struct {
	Name    string  `json:"name"`
	Type    string  `json:"type"`
	Source  Source  `json:"source"`
	Config  Config  `json:"config"`
	Devices Devices `json:"devices"`
}

// Source names a local or remote image.
type Source struct {
	Type        string `json:"type"`
	Fingerprint string `json:"fingerprint,omitempty"`
	Alias       string `json:"alias,omitempty"`
	ImageType   string `json:"image_type,omitempty"`
	Mode        string `json:"mode,omitempty"`
	Protocol    string `json:"protocol,omitempty"`
	Server      string `json:"server,omitempty"`
}

// Power starts or stops an instance.
type Power struct {
	Action string `json:"action"`
	Force  bool   `json:"force"`
}

// Command is run in an instance, as root.
type Command struct {
	Args         []string `json:"command"`
	RecordOutput bool     `json:"record-output"`
}

// Image is a stored image.
type Image struct {
	Fingerprint  string  `json:"fingerprint"`
	Architecture string  `json:"architecture"`
	Type         string  `json:"type"`
	Aliases      []Alias `json:"aliases"`
}

// Alias is a name for an image.
type Alias struct {
	Name string `json:"name"`
}

// NewImage asks for an image to be downloaded.
type NewImage struct {
	Source     Source  `json:"source"`
	Aliases    []Alias `json:"aliases"`
	AutoUpdate bool    `json:"auto_update"`
}

// Network is a network that LXD manages, or an interface of its host.
type Network struct {
	Name    string `json:"name"`
	Type    string `json:"type"`
	Managed bool   `json:"managed,omitempty"`
	Config  Config `json:"config"`
}

// Pool is a storage pool.
type Pool struct {
	Name   string `json:"name"`
	Driver string `json:"driver"`
}

// Profile is configuration that instances share.
type Profile struct {
	Devices Devices `json:"devices"`
}

// Certificate is an entry of the trust store.
type Certificate struct {
	Name        string `json:"name"`
	Type        string `json:"type"`
	Certificate string `json:"certificate"`
	Fingerprint string `json:"fingerprint,omitempty"`
}
