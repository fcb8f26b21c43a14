permit (principal, action, resource);

@hold
forbid (principal, action, resource == Tool::"refund");
