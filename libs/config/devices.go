package config

// DeviceRule says which quota a device counts toward.
type DeviceRule struct {
	Class      string            `key:"class" is:"word" doc:"A DeviceClass. The rule holds for its devices, through whichever class they are claimed."`
	Attributes map[string]string `key:"attributes" doc:"Narrows the class to the devices with these attributes, such as a MIG profile."`
	Request    string            `key:"request" is:"word" doc:"An extended resource that a device plugin offers, in place of a class."`
	Resource   string            `key:"resource" required:"true" is:"word" doc:"The resource that queues limit."`
	Charge     Fraction          `key:"charge" default:"1" doc:"How much of the resource one device counts for."`
}

// Flavor is one model of a resource.
type Flavor struct {
	Name         string            `key:"name" required:"true" is:"word" doc:"Queues limit the model as flavor.tidemark.dev/NAME."`
	Resource     string            `key:"resource" required:"true" is:"word" doc:"The resource that it is a model of."`
	NodeSelector map[string]string `key:"nodeSelector" required:"true" is:"labelValue" doc:"The labels of the nodes that have the model."`
	Charge       Fraction          `key:"charge" default:"1" doc:"How much one unit that such a node advertises counts for, as where it is a time slice."`
}

// Fraction is in thousandths.
type Fraction int64
