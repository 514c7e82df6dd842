package api

import (
	"net/http"
	"strconv"
	"sync"

	"github.com/muster-ha/muster/acceptancetests/maassim/internal/region"
)

// endpoints answers authenticated requests from the region, as MAAS's JSON.
type endpoints struct {
	Region  *region.Region
	Version region.Version
	// garbled has, by hostname, the fields that replace a machine's own.
	garbled *sync.Map
}

type (
	handler   func(*endpoints, *call) (any, error)
	signature struct{ method, op string }
)

func get(op string) signature  { return signature{http.MethodGet, op} }
func post(op string) signature { return signature{http.MethodPost, op} }

var routes = map[string]map[signature]handler{
	"version/":       {get(""): (*endpoints).version},
	"users/":         {get("whoami"): (*endpoints).whoami},
	"zones/":         {get(""): func(e *endpoints, _ *call) (any, error) { return each(e.Region.Catalogue().Zones, zoneJSON), nil }},
	"resourcepools/": {get(""): func(e *endpoints, _ *call) (any, error) { return each(e.Region.Catalogue().Pools, poolJSON), nil }},
	"tags/":          {get(""): func(e *endpoints, _ *call) (any, error) { return each(e.Region.Catalogue().Tags, tagJSON), nil }},
	"spaces/":        {get(""): (*endpoints).spaces},
	"subnets/":       {get(""): func(e *endpoints, _ *call) (any, error) { return each(e.Region.Catalogue().Networks, subnetJSON), nil }},
	"events/":        {get("query"): (*endpoints).events},
	"vm-hosts/":      {get(""): (*endpoints).listVMHosts},
	"pods/":          {get(""): (*endpoints).listVMHosts},
	"vm-hosts/*/":    {get(""): (*endpoints).readVMHost, post("compose"): (*endpoints).compose},
	"pods/*/":        {get(""): (*endpoints).readVMHost, post("compose"): (*endpoints).compose},
	"machines/": {
		get(""):          (*endpoints).listMachines,
		post("allocate"): (*endpoints).allocate,
		post("release"):  (*endpoints).releaseMany,
	},
	"machines/*/": {
		get(""):                          aboutMachine((*endpoints).readMachine),
		post("deploy"):                   aboutMachine((*endpoints).deploy),
		post("release"):                  aboutMachine((*endpoints).release),
		post("abort"):                    aboutMachine((*endpoints).abort),
		post("mark_broken"):              aboutMachine((*endpoints).markBroken),
		post("mark_fixed"):               aboutMachine((*endpoints).markFixed),
		post("set_workload_annotations"): aboutMachine((*endpoints).annotate),
		post("set_owner_data"):           aboutMachine((*endpoints).annotate),
		{http.MethodDelete, ""}:          (*endpoints).deleteMachine,
	},
}

func (e *endpoints) version(*call) (any, error) {
	return object{"version": e.Version.Text, "subversion": "", "capabilities": []string{
		"networks-management", "static-ipaddresses", "ipv6-deployment-ubuntu", "devices-management",
		"storage-deployment-ubuntu", "network-deployment-ubuntu", "bridging-interface-ubuntu",
		"bridging-automatic-ubuntu", "authenticate-api",
	}}, nil
}

func (e *endpoints) whoami(c *call) (any, error) {
	return object{
		"username": c.user.Name, "email": c.user.Name + "@example.com", "is_local": true,
		"is_superuser": c.user.Admin, "resource_uri": uri("users/%s/", c.user.Name),
	}, nil
}

func (e *endpoints) spaces(*call) (any, error) {
	var named, undefined []object
	for _, network := range e.Region.Catalogue().Networks {
		if network.Space == region.Undefined {
			undefined = append(undefined, spaceJSON(network))
		} else {
			named = append(named, spaceJSON(network))
		}
	}
	return append(named, undefined...), nil
}

func (e *endpoints) renderVMHost(c *call, host *region.VMHost) object {
	collection := "vm-hosts"
	if c.route == "pods/" || c.route == "pods/*/" {
		collection = "pods"
	}
	return vmHostJSON(collection, host, e.Region.Used(host))
}

func (e *endpoints) listVMHosts(c *call) (any, error) {
	return each(e.Region.VMHosts(), func(host *region.VMHost) object { return e.renderVMHost(c, host) }), nil
}

func (e *endpoints) vmHost(c *call) (*region.VMHost, error) {
	for _, host := range e.Region.VMHosts() {
		if strconv.Itoa(host.ID) == c.id {
			return host, nil
		}
	}
	return nil, region.NotFound("Pod")
}

func (e *endpoints) readVMHost(c *call) (any, error) {
	host, err := e.vmHost(c)
	if err != nil {
		return nil, err
	}
	return e.renderVMHost(c, host), nil
}

func (e *endpoints) compose(c *call) (any, error) {
	host, err := e.vmHost(c)
	if err != nil {
		return nil, err
	}
	m, err := e.Region.Compose(c.user, host, c.Params)
	if err != nil {
		return nil, err
	}
	c.Node = m.Hostname
	return object{"system_id": m.SystemID, "resource_uri": uri("machines/%s/", m.SystemID)}, nil
}

func (e *endpoints) listMachines(c *call) (any, error) {
	if c.fault.EmptyList {
		return []object{}, nil
	}
	machines, err := e.Region.List(c.user, c.Params)
	c.Nodes = len(machines)
	return each(machines, e.machineJSON), err
}

func (e *endpoints) allocate(c *call) (any, error) {
	allocation, err := e.Region.Allocate(c.user, c.Params, region.AllocateFault{Substitute: c.fault.Substitute, CannotCompose: c.fault.Fail == ComposeFault})
	if err != nil {
		return nil, err
	}
	c.Node, c.Nodes = allocation.Machine.Hostname, 1
	body := e.machineJSON(allocation.Machine)
	body["constraints_by_type"] = matchesJSON(allocation)
	return body, nil
}

func (c *call) systemID() region.SystemID { return region.SystemID(c.id) }

func (e *endpoints) releaseRequest(c *call) region.ReleaseRequest {
	return region.ReleaseRequest{
		User: c.user, Erase: region.Flag(c.Params, "erase"), QuickErase: region.Flag(c.Params, "quick_erase"),
		Rack: c.rack(e.Version), Arrived: c.arrived,
	}
}

// aboutMachine makes a handler of an operation that answers with its machine.
func aboutMachine(operate func(*endpoints, *call) (region.Machine, error)) handler {
	return func(e *endpoints, c *call) (any, error) {
		m, err := operate(e, c)
		if err != nil {
			return nil, err
		}
		c.Nodes = 1
		return e.machineJSON(m), nil
	}
}

func (e *endpoints) readMachine(c *call) (region.Machine, error) {
	return e.Region.Read(c.user, c.systemID())
}

func (e *endpoints) deploy(c *call) (region.Machine, error) {
	return e.Region.Deploy(c.user, c.systemID(), c.Params, c.rack(e.Version))
}

func (e *endpoints) release(c *call) (region.Machine, error) {
	return e.Region.Release(c.systemID(), e.releaseRequest(c))
}

func (e *endpoints) releaseMany(c *call) (any, error) {
	return e.Region.ReleaseMany(c.Params["machines"], e.releaseRequest(c))
}

func (e *endpoints) abort(c *call) (region.Machine, error) {
	return e.Region.Abort(c.user, c.systemID())
}

func (e *endpoints) markBroken(c *call) (region.Machine, error) {
	return e.Region.MarkBroken(c.user, c.systemID(), c.Params.Get("comment"))
}

func (e *endpoints) markFixed(c *call) (region.Machine, error) {
	return e.Region.MarkFixed(c.user, c.systemID())
}

func (e *endpoints) annotate(c *call) (region.Machine, error) {
	return e.Region.Annotate(c.user, c.systemID(), c.Params)
}

func (e *endpoints) deleteMachine(c *call) (any, error) {
	return nil, e.Region.Delete(c.user, c.systemID())
}
