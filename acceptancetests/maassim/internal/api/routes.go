package api

import (
	"net/http"
	"strconv"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

type (
	handler   func(*Server, *call) (any, error)
	signature struct{ method, op string }
)

func get(op string) signature  { return signature{http.MethodGet, op} }
func post(op string) signature { return signature{http.MethodPost, op} }

var routes = map[string]map[signature]handler{
	"version/":       {get(""): (*Server).version},
	"users/":         {get("whoami"): (*Server).whoami},
	"zones/":         {get(""): func(s *Server, _ *call) (any, error) { return each(s.Region.Zones(), zoneJSON), nil }},
	"resourcepools/": {get(""): func(s *Server, _ *call) (any, error) { return each(s.Region.Pools(), poolJSON), nil }},
	"tags/":          {get(""): func(s *Server, _ *call) (any, error) { return each(s.Region.Tags(), tagJSON), nil }},
	"spaces/":        {get(""): (*Server).spaces},
	"subnets/":       {get(""): func(s *Server, _ *call) (any, error) { return each(s.Region.Networks(), subnetJSON), nil }},
	"events/":        {get("query"): (*Server).events},
	"vm-hosts/":      {get(""): (*Server).listVMHosts},
	"pods/":          {get(""): (*Server).listVMHosts},
	"vm-hosts/*/":    {get(""): (*Server).readVMHost, post("compose"): (*Server).compose},
	"pods/*/":        {get(""): (*Server).readVMHost, post("compose"): (*Server).compose},
	"machines/": {
		get(""):          (*Server).listMachines,
		post("allocate"): (*Server).allocate,
		post("release"):  (*Server).releaseMany,
	},
	"machines/*/": {
		get(""):                          aboutMachine((*Server).readMachine),
		post("deploy"):                   aboutMachine((*Server).deploy),
		post("release"):                  aboutMachine((*Server).release),
		post("abort"):                    aboutMachine((*Server).abort),
		post("mark_broken"):              aboutMachine((*Server).markBroken),
		post("mark_fixed"):               aboutMachine((*Server).markFixed),
		post("set_workload_annotations"): aboutMachine((*Server).annotate),
		post("set_owner_data"):           aboutMachine((*Server).annotate),
		{http.MethodDelete, ""}:          (*Server).deleteMachine,
	},
}

func (s *Server) version(*call) (any, error) {
	return object{"version": s.Version.Text, "subversion": "", "capabilities": []string{
		"networks-management", "static-ipaddresses", "ipv6-deployment-ubuntu", "devices-management",
		"storage-deployment-ubuntu", "network-deployment-ubuntu", "bridging-interface-ubuntu",
		"bridging-automatic-ubuntu", "authenticate-api",
	}}, nil
}

func (s *Server) whoami(c *call) (any, error) {
	return object{
		"username": c.user.Name, "email": c.user.Name + "@example.com", "is_local": true,
		"is_superuser": c.user.Admin, "resource_uri": uri("users/%s/", c.user.Name),
	}, nil
}

func (s *Server) spaces(*call) (any, error) {
	var named, undefined []object
	for _, network := range s.Region.Networks() {
		if network.Space == region.Undefined {
			undefined = append(undefined, spaceJSON(network))
		} else {
			named = append(named, spaceJSON(network))
		}
	}
	return append(named, undefined...), nil
}

func (s *Server) renderVMHost(c *call, host *region.VMHost) object {
	collection := "vm-hosts"
	if c.route == "pods/" || c.route == "pods/*/" {
		collection = "pods"
	}
	return vmHostJSON(collection, host, s.Region.Used(host))
}

func (s *Server) listVMHosts(c *call) (any, error) {
	return each(s.Region.VMHosts(), func(host *region.VMHost) object { return s.renderVMHost(c, host) }), nil
}

func (s *Server) vmHost(c *call) (*region.VMHost, error) {
	for _, host := range s.Region.VMHosts() {
		if strconv.Itoa(host.ID) == c.id {
			return host, nil
		}
	}
	return nil, region.NotFound("Pod")
}

func (s *Server) readVMHost(c *call) (any, error) {
	host, err := s.vmHost(c)
	if err != nil {
		return nil, err
	}
	return s.renderVMHost(c, host), nil
}

func (s *Server) compose(c *call) (any, error) {
	host, err := s.vmHost(c)
	if err != nil {
		return nil, err
	}
	m, err := s.Region.Compose(c.user, host, c.Params)
	if err != nil {
		return nil, err
	}
	c.Node = m.Hostname
	return object{"system_id": m.SystemID, "resource_uri": uri("machines/%s/", m.SystemID)}, nil
}

func (s *Server) listMachines(c *call) (any, error) {
	if c.fault.EmptyList {
		return []object{}, nil
	}
	machines, err := s.Region.List(c.user, c.Params)
	c.Nodes = len(machines)
	return each(machines, s.machineJSON), err
}

func (s *Server) allocate(c *call) (any, error) {
	allocation, err := s.Region.Allocate(c.user, c.Params, region.Mishap{Substitute: c.fault.Substitute, CannotCompose: c.fault.Fail == ComposeFault})
	if err != nil {
		return nil, err
	}
	c.Node, c.Nodes = allocation.Machine.Hostname, 1
	body := s.machineJSON(allocation.Machine)
	body["constraints_by_type"] = matchesJSON(allocation)
	return body, nil
}

func (c *call) systemID() region.SystemID { return region.SystemID(c.id) }

func (s *Server) releaseRequest(c *call) region.ReleaseRequest {
	return region.ReleaseRequest{
		User: c.user, Erase: region.Flag(c.Params, "erase"), QuickErase: region.Flag(c.Params, "quick_erase"),
		Rack: c.rack(s.Version), Arrived: c.arrived,
	}
}

// aboutMachine makes a handler of an operation that answers with its machine.
func aboutMachine(operate func(*Server, *call) (region.Machine, error)) handler {
	return func(s *Server, c *call) (any, error) {
		m, err := operate(s, c)
		if err != nil {
			return nil, err
		}
		c.Nodes = 1
		return s.machineJSON(m), nil
	}
}

func (s *Server) readMachine(c *call) (region.Machine, error) {
	return s.Region.Read(c.user, c.systemID())
}

func (s *Server) deploy(c *call) (region.Machine, error) {
	return s.Region.Deploy(c.user, c.systemID(), c.Params, c.rack(s.Version))
}

func (s *Server) release(c *call) (region.Machine, error) {
	return s.Region.Release(c.systemID(), s.releaseRequest(c))
}

func (s *Server) releaseMany(c *call) (any, error) {
	return s.Region.ReleaseMany(c.Params["machines"], s.releaseRequest(c))
}

func (s *Server) abort(c *call) (region.Machine, error) {
	return s.Region.Abort(c.user, c.systemID())
}

func (s *Server) markBroken(c *call) (region.Machine, error) {
	return s.Region.MarkBroken(c.user, c.systemID(), c.Params.Get("comment"))
}

func (s *Server) markFixed(c *call) (region.Machine, error) {
	return s.Region.MarkFixed(c.user, c.systemID())
}

func (s *Server) annotate(c *call) (region.Machine, error) {
	return s.Region.Annotate(c.user, c.systemID(), c.Params)
}

func (s *Server) deleteMachine(c *call) (any, error) {
	return nil, s.Region.Delete(c.user, c.systemID())
}
