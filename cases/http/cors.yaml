title: Where CORS is offered, a page can send and read the headers of the protocol
subject: CORS
procedure: cors
