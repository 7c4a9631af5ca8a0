package api

import "zing/descriptors/repository"

var (
	// Repositories lists those that were added. There are none at first.
	Repositories = Endpoint[Nothing, []repository.Origin]{"/v1/repositories"}
	// AddRepository fetches the one at Location, a git URL or an absolute path, and installs nothing. Name may be empty.
	AddRepository = Endpoint[repository.Origin, repository.Origin]{"/v1/repositories/add"}
	// ForgetRepository removes one by name. What was installed from it stays.
	ForgetRepository = Endpoint[string, Nothing]{"/v1/repositories/forget"}
	// SearchDescriptors lists what the repositories and the circles offer, installed or not.
	SearchDescriptors = Endpoint[DescriptorQuery, DescriptorCatalogue]{"/v1/descriptors/search"}
	// ReviewDescriptor gives what the user must see before InstallDescriptor.
	ReviewDescriptor = Endpoint[repository.Choice, repository.Review]{"/v1/descriptors/review"}
	// InstallDescriptor installs, updates or accepts the one that a review's Choice names.
	InstallDescriptor = Endpoint[repository.Choice, repository.Entry]{"/v1/descriptors/install"}
	// RemoveDescriptor uninstalls one by name, or declines its offer.
	RemoveDescriptor = Endpoint[string, Nothing]{"/v1/descriptors/remove"}
	// DescriptorOffers lists those that members' jobs have needed here, and that wait for an answer.
	DescriptorOffers = Endpoint[Nothing, []repository.Entry]{"/v1/descriptors/offers"}
	// PublishDescriptor signs one of the user's by name, and offers it to the private circles.
	PublishDescriptor = Endpoint[string, repository.Origin]{"/v1/descriptors/publish"}
	// TrustAuthor changes the trust in a member, if it names one, and lists those that are trusted.
	TrustAuthor = Endpoint[Trust, []Author]{"/v1/descriptors/trust"}
)

// DescriptorQuery is a search. With no words it finds everything.
type DescriptorQuery struct {
	Words []string
	// Fetch reads the repositories anew first, and Ask asks the circles what they have published.
	Fetch, Ask bool
}

// DescriptorCatalogue is what a search found.
type DescriptorCatalogue struct {
	Entries []repository.Entry `json:"descriptors"`
	// Problems says what could not be fetched, or was refused.
	Problems []string `json:"problems"`
}

// Trust says whether a member's descriptors are installed unasked when a job needs them.
type Trust struct {
	// Member is a name or an id.
	Member  string
	Trusted bool
}

// Author is a machine that signs descriptors.
type Author struct {
	ID   string `json:"id"`
	Name string `json:"name"`
}
