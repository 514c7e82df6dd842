package maassim

import (
	"net/http"
	"strconv"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

type (
	handler   func(*server, *call) (any, error)
	signature struct{ method, op string }
)

func get(op string) signature  { return signature{http.MethodGet, op} }
func post(op string) signature { return signature{http.MethodPost, op} }

var routes = map[string]map[signature]handler{
	"version/":        {get(""): (*server).describeVersion},
	"users/":          {get("whoami"): (*server).whoami},
	"zones/":          {get(""): func(s *server, _ *call) (any, error) { return each(s.region.Catalogue().Zones, zoneJSON), nil }},
	"resourcepools/":  {get(""): func(s *server, _ *call) (any, error) { return each(s.region.Catalogue().Pools, poolJSON), nil }},
	"tags/":           {get(""): func(s *server, _ *call) (any, error) { return each(s.region.Catalogue().Tags, tagJSON), nil }},
	"spaces/":         {get(""): (*server).spaces},
	"subnets/":        {get(""): func(s *server, _ *call) (any, error) { return each(s.region.Catalogue().Networks, subnetJSON), nil }},
	"events/":         {get("query"): (*server).events},
	"vm-hosts/":       {get(""): (*server).listVMHosts},
	"pods/":           {get(""): (*server).listVMHosts},
	"vm-hosts/*/":     {get(""): (*server).readVMHost, post("compose"): (*server).compose},
	"pods/*/":         {get(""): (*server).readVMHost, post("compose"): (*server).compose},
	"boot-resources/": {get(""): (*server).listImages},
	"machines/": {
		get(""):          (*server).listMachines,
		post("allocate"): (*server).allocate,
		post("release"):  (*server).releaseMany,
	},
	"machines/*/": {
		get(""):                          aboutMachine((*region.Region).Read),
		post("deploy"):                   aboutMachine((*region.Region).Deploy),
		post("release"):                  aboutMachine((*region.Region).Release),
		post("abort"):                    aboutMachine((*region.Region).Abort),
		post("power_on"):                 aboutMachine((*region.Region).PowerOn),
		post("power_off"):                aboutMachine((*region.Region).PowerOff),
		get("query_power_state"):         (*server).queryPower,
		post("mark_broken"):              aboutMachine((*region.Region).MarkBroken),
		post("mark_fixed"):               aboutMachine((*region.Region).MarkFixed),
		post("set_workload_annotations"): aboutMachine((*region.Region).Annotate),
		post("set_owner_data"):           aboutMachine((*region.Region).Annotate),
		{http.MethodDelete, ""}:          (*server).deleteMachine,
	},
}

func (s *server) describeVersion(*call) (any, error) {
	return object{"version": s.version.Text, "subversion": "", "capabilities": []string{
		"networks-management", "static-ipaddresses", "ipv6-deployment-ubuntu", "devices-management",
		"storage-deployment-ubuntu", "network-deployment-ubuntu", "bridging-interface-ubuntu",
		"bridging-automatic-ubuntu", "authenticate-api",
	}}, nil
}

func (s *server) whoami(c *call) (any, error) {
	return object{
		"username": c.user.Name, "email": c.user.Name + "@example.com", "is_local": true,
		"is_superuser": c.user.Admin, "resource_uri": uri("users/%s/", c.user.Name),
	}, nil
}

func (s *server) spaces(*call) (any, error) {
	var named, undefined []object
	for _, network := range s.region.Catalogue().Networks {
		if network.Space == region.Undefined {
			undefined = append(undefined, spaceJSON(network))
		} else {
			named = append(named, spaceJSON(network))
		}
	}
	return append(named, undefined...), nil
}

func (s *server) renderVMHost(c *call, host *region.VMHost) object {
	collection := "vm-hosts"
	if c.route == "pods/" || c.route == "pods/*/" {
		collection = "pods"
	}
	return vmHostJSON(collection, host, s.region.Used(host))
}

func (s *server) listVMHosts(c *call) (any, error) {
	return each(s.region.VMHosts(), func(host *region.VMHost) object { return s.renderVMHost(c, host) }), nil
}

func (s *server) vmHost(c *call) (*region.VMHost, error) {
	for _, host := range s.region.VMHosts() {
		if strconv.Itoa(host.ID) == c.id {
			return host, nil
		}
	}
	return nil, region.NotFound("Pod")
}

func (s *server) readVMHost(c *call) (any, error) {
	host, err := s.vmHost(c)
	if err != nil {
		return nil, err
	}
	return s.renderVMHost(c, host), nil
}

func (s *server) compose(c *call) (any, error) {
	host, err := s.vmHost(c)
	if err != nil {
		return nil, err
	}
	m, err := s.region.Compose(c.user, host, c.Params)
	if err != nil {
		return nil, err
	}
	c.Node = m.Hostname
	return object{"system_id": m.SystemID, "resource_uri": uri("machines/%s/", m.SystemID)}, nil
}

func (s *server) listMachines(c *call) (any, error) {
	if c.fault.EmptyList {
		return []object{}, nil
	}
	machines, err := s.region.List(c.user, c.Params)
	c.Nodes = len(machines)
	return each(machines, s.machineJSON), err
}

func (s *server) allocate(c *call) (any, error) {
	allocation, err := s.region.Allocate(c.user, c.Params, region.AllocateFault{Substitute: c.fault.Substitute, CannotCompose: c.fault.Fail == ComposeFault})
	if err != nil {
		return nil, err
	}
	c.Node, c.Nodes = allocation.Machine.Hostname, 1
	body := s.machineJSON(allocation.Machine)
	body["constraints_by_type"] = matchesJSON(allocation)
	return body, nil
}

// request is a call as the region takes it.
func (s *server) request(c *call) region.Request {
	return region.Request{User: c.user, ID: region.SystemID(c.id), Form: c.Params, Rack: c.rack(s.version), Arrived: c.arrived}
}

// aboutMachine makes a handler of an operation that answers with its machine.
func aboutMachine(operate func(*region.Region, region.Request) (region.Machine, error)) handler {
	return func(s *server, c *call) (any, error) {
		m, err := operate(s.region, s.request(c))
		if err != nil {
			return nil, err
		}
		c.Nodes = 1
		return s.machineJSON(m), nil
	}
}

func (s *server) queryPower(c *call) (any, error) {
	m, err := s.region.Read(s.request(c))
	return object{"state": m.PowerState()}, err
}

func (s *server) releaseMany(c *call) (any, error) { return s.region.ReleaseMany(s.request(c)) }

func (s *server) deleteMachine(c *call) (any, error) { return nil, s.region.Delete(s.request(c)) }
