package api

// ClaimState is how far a resource claim has come.
type ClaimState string

// The states.
const (
	// ClaimNotCreated is that of a claim which is still to be made from its template.
	ClaimNotCreated ClaimState = "NotCreated"
	ClaimMissing    ClaimState = "Missing"
	ClaimDeleting   ClaimState = "Deleting"
	ClaimWaiting    ClaimState = "Waiting"
	ClaimAllocated  ClaimState = "Allocated"
	// ClaimUnknown is that of a claim which could not be read.
	ClaimUnknown ClaimState = "Unknown"
)

// Claim is one of a pod's resource claims.
type Claim struct {
	// Name is absent until the claim has been made from Template.
	Name     string     `json:"name,omitempty"`
	Template string     `json:"template,omitempty"`
	State    ClaimState `json:"state"`
	// Classes are the DeviceClasses that it asks for, and Devices those that it has, as driver/pool/device.
	Classes []string `json:"classes,omitempty"`
	Devices []string `json:"devices,omitempty"`
	// Summary says all that in a sentence.
	Summary string `json:"summary"`
}

// ListedClaim is an item of /claims.
type ListedClaim struct {
	Namespace string `json:"namespace"`
	Claim
}
