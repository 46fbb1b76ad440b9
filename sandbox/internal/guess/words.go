package guess

import (
	"slices"
	"strings"
)

// Words is a list of lower-case words, separated by spaces.
type Words string

// Has reports whether word is in the list, whatever its case.
func (w Words) Has(word string) bool { return oneOf(strings.ToLower(word), string(w)) }

// In reports whether one of text's words is in the list.
func (w Words) In(text string) bool { return slices.ContainsFunc(Split(text), w.Has) }

// NounIn is In for a list of nouns, which text may have in the plural.
func (w Words) NounIn(text string) bool {
	return slices.ContainsFunc(Split(text), func(word string) bool {
		return w.Has(word) || w.Has(strings.TrimSuffix(word, "s"))
	})
}

// What a request does.
const (
	// Editing end the URL of an edit.
	Editing Words = "edit change update save"
	// Deleting name a removal.
	Deleting Words = "delete destroy remove trash purge"
	// Adding say that a write adds something, so that its replay would add another.
	Adding Words = "create add new insert append duplicate copy clone invite upload import reply attach"
	// MovingMoney are verbs for a movement of money.
	MovingMoney Words = "pay charge refund transfer withdraw"
	// Final name what no other request takes back.
	Final Words = "delete destroy purge send resend inject " + MovingMoney
	// Changing say that a call is more than a load, although no user asked for it.
	Changing Words = Final + " " + Adding + " remove update save set store mark sync touch log record"
	// Running are final too, where no undo was found.
	Running Words = "reset run"
	// Acting end a URL that a careless server may act on for a GET too.
	Acting Words = Deleting + " send submit publish approve reject cancel archive toggle reset run " +
		"inject " + MovingMoney
	// ActingLinks mark a link that changes something.
	ActingLinks Words = Deleting + " del untrash restore approve unapprove reject spam unspam publish unpublish archive " +
		"toggle activate deactivate enable disable rollback revert duplicate lock unlock"
	// Fetching mark a script's GET as a read, although a click caused it.
	Fetching Words = "get list fetch load find search query view show preview read check status"
	// Opening mark a link that only leads to a form or a view, although it carries a token.
	Opening Words = "edit view show preview search list"
	// Administration name an operation that stands for many.
	Administration Words = "admin settings manage"
	// Switches end the URL of a mark that an account has set on an object, which a DELETE only takes off.
	Switches Words = "star starred watch watchers follow following like favorite favourite subscription pin lock vote " +
		"bookmark reaction"
	// Generic are names of an operation that any form may have.
	Generic Words = "submit save post"
	// Toggling name a write that its own replay takes back.
	Toggling Words = "toggle"
	// Flipping say that a write turns a switch.
	Flipping Words = Toggling + " flip"
	// Telemetry name reports that a page sends about its use.
	Telemetry Words = "telemetry analytics metrics track tracking beacon collect rum sentry csp"
	// Autosaving name what a page saves about itself while a person works on it.
	Autosaving Words = "stash stashedit autosave postboxes"
	// Querying name a POST that only reads.
	Querying Words = "search query refresh preview validate autocomplete suggest lookup heartbeat ping " +
		"poll markup redirect"
	// Getters begin the name of an operation that only reads.
	Getters Words = "get list fetch load find"
)

// What a URL leads to.
const (
	// Personal mark an object that each account has its own of.
	Personal Words = "me my self profile account preferences prefs"
	// NotTakenBack are things whose making a delete does not undo.
	NotTakenBack Words = "payment charge refund transfer payout withdrawal deposit remittance invitation invite"
	// SentOff are such things too, unless a list shows them.
	SentOff Words = "message email mail sms notification job event permission"
	// Singletons look like plurals, and name one object.
	Singletons Words = "status settings preferences prefs options details"
	// NoCollections end a URL to which a POST adds nothing.
	NoCollections Words = Singletons + " address"
	// Sections are parts of a page's path that no object's name follows.
	Sections Words = Singletons + " tools actions accounts access"
	// NoRecordNames are segments that say nothing about the data.
	NoRecordNames Words = Editing + " add new create api"
	// Transports say how data travels, and not what it is.
	Transports Words = "api data result trpc graphql rpc get set php index ajax json"
	// GraphQL mark its endpoint, besides that name itself.
	GraphQL Words = "gql"
	// TRPC mark the folder of its procedures.
	TRPC Words = "trpc"
	// Paging are parameters that pick a part of a list.
	Paging Words = "page paged limit offset"
	// Routing are parameters whose value may say "logout".
	Routing Words = "action do op cmd page mode task"
)

// What a form is for.
const (
	// Creating name a form that makes an object.
	Creating Words = "new add create"
	// Posting begin the label of such a form's button.
	Posting Words = Creating + " send post reply invite"
	// Updating label the button of an edit.
	Updating Words = "update"
	// EditPages end the URL of a page that edits.
	EditPages Words = "edit change"
	// EditActions end the URL that an edit is sent to.
	EditActions Words = EditPages + " update settings profile preferences prefs account config me"
	// Saving label a button that only saves.
	Saving Words = "save apply"
	// Submitting label one that may do no more.
	Submitting Words = Saving + " update submit ok"
	// BeyondSaving label one that does more.
	BeyondSaving Words = Deleting + " send publish archive duplicate clone copy saveasnew"
	// Clearing name a box that empties another field.
	Clearing Words = "clear remove delete"
	// RowDeletes name a box that deletes its row.
	RowDeletes Words = "delete _delete _destroy _remove"
	// Intents name a field that says what is to be done.
	Intents Words = "action op operation intent"
	// Operations name a field that a token may be bound to.
	Operations Words = "action op do cmd task method"
	// Unticked are values that leave a box empty.
	Unticked Words = "false off"
	// Confirmations are news on a page that do not mean a rejection.
	Confirmations Words = "ok saved updated success successful successfully done thank thanks changed created " +
		"added applied"
	// Subscribing name a control that has a person told of an object's changes, and Unsubscribing its opposite.
	Subscribing   Words = "watch subscribe follow"
	Unsubscribing Words = "unwatch unsubscribe unfollow stop"
	// Commands name a field whose value is a command.
	Commands Words = "action _action bulk_action op cmd task do intent submit commit __eventtarget __eventargument"
)

// What a field holds.
const (
	// AccountNames are fields that an application may show as the name of whoever is logged in.
	AccountNames Words = "name username firstname lastname fullname displayname nickname nick login handle email"
	// NewPasswords mark a secret field that sets a password, and does not ask for one.
	NewPasswords Words = "new confirm confirmation password1 password2"
	// Remarks name a text that goes with an edit, and is no part of the object.
	Remarks Words = "note notes comment summary message reason log remark reply"
	// Tenants name what a session may have a current one of.
	Tenants Words = Switched + " account site company shop store"
	// Switched are those of them whose name is seldom a mere setting.
	Switched Words = "workspace tenant org organization organisation project team space"
	// Current mark a URL that serves whichever of them was opened last.
	Current Words = "current active selected"
	// Handles pick an object as an id does, and Titles are what people call it.
	Handles Words = "slug key uid handle subdomain"
	Titles  Words = "name title label"
	// SecretFlags name a member that says that its neighbour is secret.
	SecretFlags Words = "secret sensitive masked secure"
	// Tokens name a token in an answer about anti-forgery.
	Tokens Words = "token nonces"
	// AboutTokens name what tells of a token, and is none.
	AboutTokens Words = "param parameter header name csp"
	// Nameless are arguments whose name says nothing of what they set.
	Nameless Words = "value val state checked enabled"
	// Identifying are fields that may pick an object.
	Identifying Words = "slug key name params"
	// PerRequest are headers whose value must not be sent twice.
	PerRequest Words = "idempotency correlation trace signature"
	// Dispatching are headers that turn a read into something else.
	Dispatching Words = "next nextjs method"
)

// What an answer says.
const (
	// Links name an object's address.
	Links Words = "url location redirect href self link"
	// Redirects name the page to go to next.
	Redirects Words = "location redirect"
	// Failures are values of "status" that mean a rejection.
	Failures Words = "error fail failed failure invalid"
	// Lists name the member that holds a collection.
	Lists Words = "items results data records rows content value entries"
	// NextPage name the link to more of a collection.
	NextPage Words = "next"
	// Creation name the time at which an object was made.
	Creation Words = "created creation inserted"
	// Totals name the size of a collection, in one word.
	Totals Words = "total count totalcount totalitems totalelements"
	// AboutLists name the other members of a collection.
	AboutLists Words = "total count page pages pagination paging next previous prev " +
		"limit offset size cursor more meta links ok success status code message"
	// Envelopes hold a resource's fields in JSON:API.
	Envelopes Words = "data attributes relationships"
)
