package cdp

// These types hold the part of each event that the bridge reads.

// TargetEvent is Target.attachedToTarget or Target.detachedFromTarget.
type TargetEvent struct {
	SessionID, TargetID string
	TargetInfo          struct{ TargetID, Type, URL, OpenerID, ParentFrameID string }
	WaitingForDebugger  bool
}

// FrameNavigated is Page.frameNavigated.
type FrameNavigated struct {
	Frame struct{ ID, URL, LoaderID string }
}

// FrameEvent is Page.navigatedWithinDocument or Page.frameDetached.
type FrameEvent struct{ FrameID, URL string }

// DialogOpening is Page.javascriptDialogOpening.
type DialogOpening struct{ Type string }

// DownloadWillBegin is Page.downloadWillBegin.
type DownloadWillBegin struct{ GUID, URL, SuggestedFilename string }

// BindingCalled is Runtime.bindingCalled.
type BindingCalled struct {
	Name, Payload      string
	ExecutionContextID int
}

// ContextCreated is Runtime.executionContextCreated.
type ContextCreated struct {
	Context struct{ Name string }
}

// NetworkEvent is an event of the Network domain about a request or a WebSocket.
type NetworkEvent struct {
	RequestID, URL string
	FrameID, Type  string
	Request        struct{ URL, Method string }
	Response       struct {
		URL, MimeType     string
		Status            int
		FromServiceWorker bool
	}
}
